#pragma once

#include "server/destination/upstream.h"
#include "server/history/drift.h"

namespace millrace::destination {

// HistoryMaintenance prunes a destination's schema history, and compares its table definitions with
// the live source, each periodically. The Upstream owns it, and it runs on the executor given to
// Start. It logs a failure, and tries again within a minute.
class HistoryMaintenance {
 public:
  // All references must outlive the executor's tasks.
  HistoryMaintenance(const config::DestinationSettings& settings, const filter::TableFilter& tables,
                     std::stop_token stop)
      : settings_(settings), tables_(tables), stop_(std::move(stop)) {}
  void Start(const history::SchemaHistory& schemas, Executor& executor, Upstream::Flush flush);

  // How many tables differed at the last comparison, if there was one. Any thread may call.
  std::optional<size_t> drifted_tables() const;

 private:
  struct Job {
    std::string_view name;
    Clock::Duration period;  // Zero for never.
    void (HistoryMaintenance::*run)();
  };

  void Schedule(const Job& job, Clock::Duration delay);
  void Prune();
  void Compare();

  const config::DestinationSettings& settings_;
  const filter::TableFilter& tables_;
  const std::stop_token stop_;
  const history::SchemaHistory* schemas_ = nullptr;
  Executor* executor_ = nullptr;
  Upstream::Flush flush_;
  Retry log_;
  // The last comparison's model, kept while all consumers lag, so that no binlog is scanned twice.
  std::optional<source::Checkpoint> ahead_;
  uint64_t edits_ = 0;
  std::atomic<int64_t> drifted_ = -1;
};

}  // namespace millrace::destination
