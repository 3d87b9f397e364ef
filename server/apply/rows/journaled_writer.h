#pragma once

#include "base/error.h"
#include "client/unit.h"
#include "server/apply/rows/row_writer.h"

namespace millrace::apply {

// Writes one transaction's rows to tables that have no transactions, such as MyISAM's, each once.
//
// It uses a connection of its own, since a target with GTIDs refuses such a write in a transaction
// that has written to InnoDB. As nothing can be rolled back, it keeps a journal on the target. Each
// step there is a run of like changes, noted before the first together with a count of rows. After
// a crash or an error, the same count tells how many of those changes were made.
class JournaledWriter {
 public:
  // Waits until no earlier run of this applier is still writing. `applier` is its name, as SQL. The
  // references must outlive it.
  JournaledWriter(TargetSession& session, const std::string& applier, const client::Unit& unit,
                  TimeZones& zones, const std::stop_token& stop);
  JournaledWriter(const JournaledWriter&) = delete;
  JournaledWriter& operator=(const JournaledWriter&) = delete;
  ~JournaledWriter();

  void Write(const BoundRow& row);
  void Clear(const TargetTable& table);
  // Returns the SQL that forgets the journal, which goes with the transaction's record.
  std::string Finish();

 private:
  enum class Kind {
    kInserts,  // The table's count rises by one with each.
    kDeletes,
    kRepeatable,  // Running them again in their order does no harm.
    kSingle,      // Its before image finds one row less afterwards.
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
  void WriteOrSkip(mysql::SqlConnection& sql, const BoundRow& row);
  void NoteRefusal(mysql::SqlConnection& sql, const BoundRow& row, const Error& error);

  TargetSession& session_;
  const std::string key_;   // Of the journal's row, as SQL.
  const std::string lock_;  // Its name, as SQL.
  std::optional<RowWriter> writer_;
  uint64_t row_ = 0;                 // The number of the row at hand.
  std::optional<Step> interrupted_;  // An earlier try's last step, until the rows have reached it.
  uint64_t first_undone_ = 0;
  std::optional<Step> step_;
  bool is_finished_ = false;
};

}  // namespace millrace::apply
