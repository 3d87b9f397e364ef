#pragma once

#include <optional>

#include "server/binlog/change_sink.h"
#include "server/binlog/decode_options.h"
#include "tsdb/schema.h"

namespace millrace::binlog {

// The entry that a logged statement gives, if it gives one and the filters let it pass. Throws
// kRefused for a statement that changes rows of a wanted table, or through a view, without logging
// them, unless the options ask for text or it is a managed service's housekeeping.
std::optional<TextChange> ChangeOf(const tsdb::Statement& statement,
                                   const tsdb::StatementSummary& summary, bool in_transaction,
                                   const tsdb::Schema& schema, const DecodeOptions& options);

}  // namespace millrace::binlog
