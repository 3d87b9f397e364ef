#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <thread>

#include "coordinator/destination_record.h"
#include "server/binlog/decode_options.h"
#include "server/history/drift.h"
#include "server/history/schema_history.h"

namespace millrace::destination {

// The thread that prunes a destination's schema history, at once and then periodically, and that
// compares the model with the live source.
class HistoryMaintenance {
 public:
  // Stores the destination's record and returns it; throws unless this server may still do that.
  using Flush = std::function<coordinator::DestinationRecord()>;

  // The references must outlive it.
  HistoryMaintenance(const config::DestinationSettings& settings,
                     const history::SchemaHistory& schemas, const binlog::DecodeOptions& options,
                     Flush flush);

  // How many tables differed at the last comparison, if there was one.
  std::optional<size_t> drifted_tables() const;

 private:
  void Run(const std::stop_token& stop);
  void Prune();
  void Compare(const std::stop_token& stop);

  const config::DestinationSettings& settings_;
  const history::SchemaHistory& schemas_;
  const filter::TableFilter tables_;
  const Flush flush_;
  // The last comparison's model, kept while all consumers lag, so that no binlog is scanned twice.
  std::optional<source::Checkpoint> ahead_;
  uint64_t edits_ = 0;
  std::atomic<int64_t> drifted_ = -1;
  std::jthread thread_;
};

}  // namespace millrace::destination
