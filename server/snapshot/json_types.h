#pragma once

#include <map>

#include "server/rows/text_arena.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

// JsonTypeColumn rewrites JSON values as the binlog would give them, where rows cannot be looked up
// again by key. It adds a column to the SELECT, with the types at all paths whose text was
// ambiguous in earlier scans. WholeTable makes one for each fetch, on the stream's thread.
class JsonTypeColumn {
 public:
  // `table` and `layout` must outlive it.
  JsonTypeColumn(const mysql::RowSession& session, const KeyedTable& table,
                 const rows::RowLayout& layout);

  // What to append to the select list of the next scan.
  std::string Sql();
  // Returns the row without that column, valid until the next call, or nothing if this scan lacks a
  // type that the row needs. Throws kRefused if there are too many paths.
  std::optional<std::string_view> Rewrite(std::string_view row);

 private:
  const KeyedTable& table_;
  const rows::RowLayout& layout_;
  const bool has_json_;
  const bool hides_doubles_;
  std::map<std::pair<size_t, std::string>, size_t> places_;  // Indexes in `list_`.
  std::string list_;
  size_t listed_ = 0;  // How many types the present scan selects.
  rows::TextArena texts_;
  std::string row_;
};

}  // namespace millrace::snapshot
