#pragma once

#include <map>

#include "server/apply/binder.h"
#include "server/apply/cascades.h"
#include "server/apply/literals.h"

namespace millrace::apply {

// Writes rows within one open transaction of the target. A row that does not fit throws kRefused.
class RowWriter {
 public:
  enum class Manner {
    kBulk,      // In few statements and round trips. A failure does not tell which row it was.
    kRowByRow,  // A failure names the row.
  };

  // `sql` must outlive it.
  RowWriter(source::SqlConnection& sql, Manner manner);

  void Write(const BoundRow& row);
  void Write(const std::vector<CascadeStep>& steps);
  void Flush();
  const Quoter& quoter() const { return quote_; }

 private:
  // What a run of changes has made of one key.
  struct Outcome {
    bool deletes = false;  // The row that was there before.
    bool inserts = false;
    std::string values;  // Of the row as it is at the end; empty if there is none.
  };
  struct Folded {
    std::shared_ptr<const TargetTable> table;
    std::vector<size_t> columns;
    std::map<std::string, Outcome> by_key;
  };

  // Rows that take the place of whatever has one of their keys.
  struct Replacement {
    std::shared_ptr<const TargetTable> table;
    std::vector<size_t> columns;
    std::string statement;
  };

  void WriteStrictly(const BoundRow& row);
  void WriteOver(const BoundRow& row);
  void Replace(const BoundRow& row);
  void EndReplacement();
  void QueueUnchecked(std::string_view statement, std::optional<uint64_t> rows);
  bool Fold(const BoundRow& row);
  void Unfold(Folded& folded);
  std::string Tuple(const BoundRow& row, const std::vector<size_t>& columns, bool before) const;
  std::string StatementFor(const BoundRow& row) const;
  std::string Where(const BoundRow& row) const;
  void Queue(std::string_view statement, std::optional<uint64_t> rows);
  void Send();

  source::SqlConnection& sql_;
  const Manner manner_;
  const Quoter quote_;
  std::map<const TargetTable*, Folded> folded_;
  size_t folded_bytes_ = 0;
  Replacement replacement_;
  std::string queued_;
};

}  // namespace millrace::apply
