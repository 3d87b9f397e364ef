#pragma once

#include <string>

#include "base/error.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

// ColumnMisfit is thrown if a change names a column that the table lacks, or adds one that it has.
class ColumnMisfit : public Error {
 public:
  explicit ColumnMisfit(const std::string& message) : Error(ErrorKind::kInvalid, message) {}
};

// ApplyChange returns the table that the server makes of `table` by `change`, or throws kInvalid if
// they do not fit. `database_charset` is what CHARACTER SET DEFAULT means; empty if unknown.
Table ApplyChange(const Table& table, const TableChange& change, const Statement& statement,
                  const std::string& database_charset);

}  // namespace millrace::tsdb
