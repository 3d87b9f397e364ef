#pragma once

#include <optional>

#include "tsdb/statement.h"

namespace millrace::snapshot {

// UnloggedEffect is what a statement does beyond its text, so that a copy cannot just run it.
struct UnloggedEffect {
  bool fills_rows = false;  // It makes up values, or picks the rows that stay.
  bool advances_sequences = false;
  bool imports_rows = false;
  bool exchanges_rows = false;          // With another table, and no definition changes.
  std::optional<tsdb::TableName> like;  // A new table takes its definition from this one.
};

// Never throws: an ALTER that cannot be read may have filled rows.
UnloggedEffect EffectOf(const tsdb::Statement& statement, const tsdb::StatementSummary& summary);

}  // namespace millrace::snapshot
