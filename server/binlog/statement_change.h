#pragma once

#include <optional>

#include "server/binlog/change_sink.h"
#include "server/binlog/decode_options.h"
#include "tsdb/schema.h"

namespace millrace::binlog {

// ChangeOf returns the change that a logged statement is delivered as, if it has one and the
// filters pass it. It throws kRefused for DML in statement format on a wanted table or on any view,
// because the rows are not in the binlog. Two cases are exempt: `statements_as_text`, and a managed
// service's housekeeping.
std::optional<TextChange> ChangeOf(const tsdb::Statement& statement,
                                   const tsdb::StatementSummary& summary, bool in_transaction,
                                   const tsdb::Schema& schema, const DecodeOptions& options);

}  // namespace millrace::binlog
