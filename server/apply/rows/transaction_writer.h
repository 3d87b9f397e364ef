#pragma once

#include "server/apply/rows/cascades.h"
#include "server/apply/rows/journaled_writer.h"

namespace millrace::apply {

// TransactionWriter writes source transactions within one transaction of the target. It binds each
// row, hands it to the right writer, and runs its cascades. One worker creates it for one commit.
// It throws kRefused for a row that does not fit, and may throw kCancelled after `stop`.
class TransactionWriter {
 public:
  struct Context {
    const Mapping& mapping;
    Catalog& catalog;
    TimeZones& zones;
    const AppliedLog& applied_log;
    bool allows_triggers;
    bool refills_memory;
    SetAside set_aside;  // It must be empty unless the writer is in kRowByRow.
  };

  // `writer` has the target's transaction, and needs a Flush at the end. `journaled` is a session
  // for tables without transactions. The references must outlive it.
  TransactionWriter(const Context& context, RowWriter& writer, TargetSession& journaled,
                    std::stop_token stop)
      : context_(context), writer_(writer), journaled_session_(journaled), stop_(std::move(stop)) {}

  // Writes the unit's rows, but not its DDL. Returns how many rows it wrote.
  uint64_t Write(const client::Unit& unit);

 private:
  bool WriteRow(const client::Change& change, const client::Unit& unit, bool follows_delete);
  void Clear(const client::Change& change, const client::Unit& unit);
  void RequireNoTriggers(const TargetTable& table) const;
  JournaledWriter& Journaled(const client::Unit& unit);

  const Context context_;
  RowWriter& writer_;
  TargetSession& journaled_session_;
  const std::stop_token stop_;
  Binder binder_{context_.mapping, context_.catalog, context_.refills_memory};
  Cascades cascades_{context_.mapping, context_.catalog, writer_, context_.allows_triggers};
  std::optional<JournaledWriter> journaled_;  // Created at a unit's first row that needs it.
};

}  // namespace millrace::apply
