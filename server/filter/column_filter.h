#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace millrace::filter {

// ColumnFilter picks the columns to deliver, by Canal's filter.field and filter.black.field:
// "schema.table:a/b,schema.other:c". It is an immutable value, so any thread may use it.
class ColumnFilter {
 public:
  // Column names by "schema.table", all with their case folded.
  using Columns = std::map<std::string, std::set<std::string>>;

  ColumnFilter() = default;
  // Throws kInvalid for an item that is malformed, since ignoring it could leak a column.
  ColumnFilter(std::string_view keep_list, std::string_view drop_list);

  bool Allows(std::string_view database, std::string_view table, std::string_view column) const;
  const Columns& dropped() const { return drop_; }

 private:
  static Columns Parse(std::string_view list);

  Columns keep_;
  Columns drop_;
};

}  // namespace millrace::filter
