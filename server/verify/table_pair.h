#pragma once

#include "server/apply/mapping.h"
#include "server/verify/hashed_table.h"

namespace millrace::verify {

// TableShape is one server's definition of a table, with the key that orders its rows.
struct TableShape {
  const tsdb::Table& model;
  std::vector<size_t> key;  // Indexes of columns; empty without a key.
  std::string order_by;     // As KeyedTable::OrderBy gives it.
  uint32_t server_version = 0;
};

// ColumnPairs lists the columns of a table that are compared, and the SQL for each on both servers.
struct ColumnPairs {
  // Throws kRefused unless a packed key of the source means the same on the target.
  static ColumnPairs Of(const TableShape& source, const TableShape& target,
                        const apply::Mapping& mapping);

  std::vector<std::string> names;  // As the source names them.
  std::vector<ComparedColumn> source;
  std::vector<ComparedColumn> target;
  std::vector<std::string> lacking;  // Columns that the target should have, by its names for them.
  bool has_periods = false;          // Both are system-versioned, and their periods should agree.
};

// TablePair is a source's table and its copy, ready to be compared. It borrows both sessions.
struct TablePair {
  std::unique_ptr<HashedTable> source;
  std::unique_ptr<HashedTable> target;
  std::vector<tsdb::Column> key;  // The source's; empty if it has none.
  ColumnPairs columns;
  bool is_versioned = false;  // `source` and `target` then read only the current rows.
  std::optional<std::pair<RowDigests, RowDigests>> history;  // Past rows, if they can be compared.

  // Throws kRefused, with the reason, if the two cannot be compared.
  static TablePair Of(mysql::RowSession& source, mysql::RowSession& target,
                      const tsdb::TableName& name, const apply::Mapping& mapping);

  std::vector<std::string> KeyText(std::string_view packed_key) const;
};

}  // namespace millrace::verify
