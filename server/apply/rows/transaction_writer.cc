#include "server/apply/rows/transaction_writer.h"

#include "base/error.h"

namespace millrace::apply {

uint64_t TransactionWriter::Write(const client::Unit& unit) {
  uint64_t rows = 0;
  bool has_deleted = false;
  unit.ForEachChange([&](const client::Change& change) {
    if (IsNeverCopied(change.database())) return;
    if (unit.is_spilled() && stop_.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    if (change.is_row()) {
      cascades_.Prepare(change);
      if (!IsOutsideCascade(change) && WriteRow(change, unit, has_deleted)) ++rows;
      cascades_.Finish();
      has_deleted |= change.operation() == Operation::kDelete;
    } else if (change.entry().Prop(exact::kReplaces)) {
      Clear(change, unit);
    }
  });
  if (journaled_) {
    writer_.Write(journaled_->Finish());
    journaled_.reset();
  }
  return rows;
}

// False if the row is left out or set aside. Its cascades have run on the source all the same.
bool TransactionWriter::WriteRow(const client::Change& change, const client::Unit& unit,
                                 bool follows_delete) {
  const BoundRow& row = binder_.Bind(change, follows_delete);
  if (!row.table || (row.table->is_union && row.role == SnapshotRole::kLoaded)) return false;
  RequireNoTriggers(*row.table);
  if (!row.table->is_transactional) return Journaled(unit).Write(row, context_.set_aside);
  try {
    writer_.Write(row);
    return true;
  } catch (const RowRefused& refusal) {
    if (!IsSetAside(context_.set_aside, row, refusal)) throw;
    return false;
  }
}

void TransactionWriter::Clear(const client::Change& change, const client::Unit& unit) {
  const tsdb::TableName source = SourceTableOf(change.entry());
  const tsdb::TableName name = context_.mapping.Table(source);
  if (context_.mapping.IsShared(source)) {
    Fail(ErrorKind::kRefused,
         "a snapshot replaces all rows of {}, but --map sends other tables to {} too; give it a "
         "primary key, or a table of its own",
         source.ToString(), name.ToString());
  }
  const auto table = context_.catalog.TableFor(change.entry());
  if (!table) FailWithoutTable(name, change);
  RequireNoTriggers(*table);
  table->is_transactional ? writer_.Clear(*table) : Journaled(unit).Clear(*table);
}

void TransactionWriter::RequireNoTriggers(const TargetTable& table) const {
  if (!table.has_triggers || context_.allows_triggers) return;
  Fail(ErrorKind::kRefused,
       "{} has triggers on the target, and what the source's triggers wrote arrives as rows "
       "already; drop them, or pass --allow-triggers",
       table.name.ToString());
}

JournaledWriter& TransactionWriter::Journaled(const client::Unit& unit) {
  if (!journaled_)
    journaled_.emplace(journaled_session_, context_.applied_log, unit, context_.zones, stop_);
  return *journaled_;
}

}  // namespace millrace::apply
