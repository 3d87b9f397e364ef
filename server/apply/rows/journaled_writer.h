#pragma once

#include "base/error.h"
#include "client/unit.h"
#include "server/apply/records/applied_log.h"
#include "server/apply/rows/row_identity.h"
#include "server/apply/rows/row_writer.h"

namespace millrace::apply {

// JournaledWriter writes one transaction's rows to tables without transactions, such as MyISAM's,
// each exactly once. A TransactionWriter owns it, on one worker. It fails as a TargetSession does,
// and with kRefused if an earlier try has left a wrong row.
//
// It has its own connection, since a target with GTIDs refuses such a write in a transaction that
// has written to InnoDB. As nothing can be rolled back, it keeps a journal on the target. Before
// each step (a run of changes of one kind) it stores a count of rows there. After a crash or an
// error, counting again tells how many of those changes were made.
class JournaledWriter {
 public:
  // Waits until no earlier run of this applier is still writing. The references must outlive it.
  JournaledWriter(TargetSession& session, const AppliedLog& applied_log, const client::Unit& unit,
                  TimeZones& zones, const std::stop_token& stop);
  JournaledWriter(const JournaledWriter&) = delete;
  JournaledWriter& operator=(const JournaledWriter&) = delete;
  ~JournaledWriter();

  bool Write(const BoundRow& row, const SetAside& set_aside);  // False if it is set aside.
  void Clear(const TargetTable& table);
  // Returns the SQL that deletes the journal, for the transaction that records the unit as applied.
  std::string Finish();

 private:
  enum class Kind {
    kInserts,  // Each raises the table's row count by one.
    kDeletes,
    kRepeatable,  // Running them again in their order does no harm.
    kSingle,      // Afterwards, its before image matches one row fewer.
  };
  struct Step {
    uint64_t first_row = 0;
    std::optional<uint64_t> count;  // None if its first row was refused.
    Kind kind = Kind::kSingle;
    uint64_t table_id = 0;
  };

  Kind KindOf(const BoundRow& row) const;
  uint64_t Count(mysql::SqlConnection& sql, const BoundRow& row);
  uint64_t RowsDone(mysql::SqlConnection& sql, const BoundRow& row, const Step& step);
  void Store(mysql::SqlConnection& sql, const Step& step) const;
  bool WriteOrSkip(mysql::SqlConnection& sql, const BoundRow& row, const SetAside& set_aside);
  void NoteRefusal(mysql::SqlConnection& sql, const BoundRow& row, const Error& error);

  TargetSession& session_;
  const std::string key_;   // The key of the journal's row, as SQL.
  const std::string lock_;  // The name of the applier's journal lock, as SQL.
  std::optional<RowWriter> writer_;
  uint64_t row_ = 0;                 // The number of the current row.
  std::optional<Step> interrupted_;  // An earlier try's last step, until `row_` reaches it.
  uint64_t first_undone_ = 0;
  std::optional<Step> step_;
  bool is_finished_ = false;
};

}  // namespace millrace::apply
