#pragma once

#include "base/executor.h"
#include "coordinator/destination_record.h"
#include "proto/bad_row.h"
#include "server/failover/source_watch.h"
#include "server/stream/stream.h"

namespace millrace::destination {

// Upstream is all that a destination asks of its source and its schema history, so that a test can
// run a destination without either. The Destination owns it. Calls may wait for those servers,
// unless they say otherwise, and throw their errors; after RequestStop they throw kCancelled.
class Upstream {
 public:
  using Record = coordinator::DestinationRecord;
  using Flush = std::function<Record()>;  // Saves the cursors, and returns the record.

  struct Identity {
    std::string history_id;
    std::string fence_name;  // For a broker. It differs between installations.
  };

  virtual ~Upstream() = default;

  // The steps of a start, in order, for one thread at a time.
  // Opens the schema history that `record` belongs to. If it `is_missing` from a cluster's
  // cursor store although the history shows an earlier run, this throws kRefused.
  virtual void Open(Record& record, bool is_missing) = 0;
  virtual void WatchSource(failover::SourceWatch::Host& host) = 0;  // It may be repeated.
  virtual Identity Identify() = 0;
  virtual Cursor LocateFirstStart(const config::MysqlSettings& source, const Record& record) = 0;
  virtual void CheckRules(const config::MysqlSettings& source, const Record& record) = 0;
  virtual void MaintainHistory(Executor& executor, Flush flush) = 0;

  // Any thread may call these after Open.
  virtual Cursor LocatePresent(const config::MysqlSettings& source, const Record& record) = 0;
  virtual std::vector<tsdb::TableName> ListTables(const config::MysqlSettings& source) = 0;
  virtual coordinator::StoredRow Seal(const BadRow& row) = 0;
  // It does not wait.
  virtual std::unique_ptr<stream::Consumer::Reader> StartReader(
      const config::MysqlSettings& source, int16_t client_id,
      const coordinator::ConsumerRecord& record, stream::Consumer& consumer,
      const stream::StreamSetup& setup) = 0;

  // Any thread may call these at any time, and they do not wait.
  virtual const binlog::DecodeOptions& options() const = 0;
  virtual std::optional<size_t> drifted_tables() const = 0;
  virtual void RequestStop() = 0;

  // After RequestStop and the last start step: waits for the watch of the source.
  virtual void Join() = 0;
  // Writes the cursors' definitions to Canal's own history, if it has one. It logs a failure.
  virtual void ExportToCanal(const Record& record) = 0;
};

// The real one. `settings` must outlive it. Throws kInvalid for bad settings.
std::unique_ptr<Upstream> MakeUpstream(const config::DestinationSettings& settings);

}  // namespace millrace::destination
