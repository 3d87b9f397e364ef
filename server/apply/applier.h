#pragma once

#include <deque>

#include "client/options.h"
#include "proto/bad_row.h"
#include "server/apply/conflicts.h"
#include "server/apply/ddl/ddl_applier.h"
#include "server/apply/ddl/staging.h"
#include "server/apply/rows/transaction_writer.h"
#include "server/apply/target/memory_tables.h"

namespace millrace::apply {

// ApplySettings holds the options of the `apply` command.
struct ApplySettings {
  config::MysqlSettings target;
  std::string destination;
  std::optional<int16_t> client_id;
  std::vector<std::string> mapping;
  DdlPolicy ddl = DdlPolicy::kLossless;
  size_t workers = 4;
  bool allows_triggers = false;
  bool allows_empty_target = false;
  SetAside set_aside;  // If it is empty, no row is left out.
};

// Applier writes a consumer's transactions to a MySQL target, each exactly once. The `apply`
// command owns it, and runs a client::Consumer whose threads call it. A failure is an Error: the
// consumer retries kUnavailable without limit, and other kinds a few times before it stops.
//
// target/ reads the target's definitions, records/ keeps what has been applied, rows/ writes rows,
// and ddl/ runs DDL.
class Applier {
 public:
  struct Progress {
    uint64_t transactions;
    uint64_t rows;
    uint64_t repeats;  // Transactions that were delivered again, and were skipped.
    bool paused;
  };

  explicit Applier(ApplySettings settings);

  // Opens the target's records, and sets the consumer's options and hooks. Call it first.
  void Prepare(client::Options& options);
  void Handle(const client::Work& work);

  // Any thread may call these.
  Progress progress() const { return {transactions_, rows_, repeats_, ddl_applier_.paused()}; }
  void Compact() { applied_log_.Compact(); }
  void CheckForRestart() { memory_.CheckForRestart(); }

 private:
  struct Sessions {
    TargetSession transactions;
    TargetSession journaled;  // For tables without transactions.
  };

  void Resume(const Subscribed& subscribed);
  std::string SnapshotCommand() const;  // The command up to the value of --tables.
  bool TakeNotice(const client::Unit& unit);
  void WarnOfUnmatchedColumns(const client::Unit& unit);
  std::vector<std::string> RunStatements(const client::Unit& unit, const std::stop_token& stop);
  uint64_t Commit(const client::Work& work, const std::vector<const client::Unit*>& units,
                  const AppliedSet& ranges, const std::vector<std::string>& cleanup,
                  RowWriter::Mode mode, const SetAside& set_aside = {});

  const ApplySettings settings_;
  const Mapping mapping_{settings_.mapping};
  Catalog catalog_{settings_.target, mapping_};
  AppliedLog applied_log_{settings_.target, settings_.destination, settings_.client_id};
  Conflicts conflicts_{settings_.target, mapping_, catalog_};
  DdlApplier ddl_applier_{settings_.target, mapping_, applied_log_, settings_.ddl};
  Staging staging_{mapping_, applied_log_, ddl_applier_};
  MemoryTables memory_{settings_.target, catalog_};
  int16_t client_id_ = 0;
  bool has_resumed_ = false;
  TimeZones zones_;
  std::deque<Sessions> sessions_;  // By worker.
  std::atomic<uint64_t> transactions_ = 0;
  std::atomic<uint64_t> rows_ = 0;
  std::atomic<uint64_t> repeats_ = 0;

  Mutex rules_mutex_;
  // The columns that --map names, for each table that has had no insert yet.
  std::map<tsdb::TableName, std::set<std::string>> unchecked_rules_ GUARDED_BY(rules_mutex_) =
      mapping_.NamedColumns();
  std::atomic<bool> are_rules_checked_ = unchecked_rules_.empty();
};

}  // namespace millrace::apply
