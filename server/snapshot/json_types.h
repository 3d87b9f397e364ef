#pragma once

#include <map>

#include "server/rows/text_arena.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

// Gives JSON values the binlog path's text where rows cannot be asked for again by key. The SELECT
// has one more column, with the types at all the paths that earlier scans have had doubts about.
class JsonTypeColumn {
 public:
  // `table` and `layout` must outlive it.
  JsonTypeColumn(const mysql::RowSession& session, const KeyedTable& table,
                 const rows::RowLayout& layout);

  // What to append to the select list of the next scan.
  std::string Sql();
  // The row without that column, valid until the next call; or nothing if it needs a type that this
  // scan lacks. Throws kRefused if the paths get too many.
  std::optional<std::string_view> Rewrite(std::string_view row);

 private:
  const KeyedTable& table_;
  const rows::RowLayout& layout_;
  const bool has_json_;
  const bool hides_doubles_;
  std::map<std::pair<size_t, std::string>, size_t> places_;  // In the list, by column and path.
  std::string list_;
  size_t listed_ = 0;  // In this scan.
  rows::TextArena texts_;
  std::string row_;
};

}  // namespace millrace::snapshot
