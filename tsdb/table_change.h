#pragma once

#include <string>

#include "base/error.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/table.h"

namespace millrace::tsdb {

// A change names a column that the table lacks, or adds one that it has.
class ColumnMisfit : public Error {
 public:
  explicit ColumnMisfit(const std::string& message) : Error(ErrorKind::kInvalid, message) {}
};

// What MySQL makes of `table` by `change`. Throws kInvalid if the two do not fit.
// `database_charset` is what CHARACTER SET DEFAULT stands for; empty if unknown.
Table ApplyChange(const Table& table, const TableChange& change, const Statement& statement,
                  const std::string& database_charset);

}  // namespace millrace::tsdb
