#pragma once

#include <string_view>

namespace millrace::filter {

// Canal's filter.field and filter.black.field: "schema.table:a/b,schema.other:c".
class ColumnFilter {
 public:
  ColumnFilter() = default;
  // Throws kInvalid for an item that is malformed, since ignoring it could leak a column.
  ColumnFilter(std::string_view keep_list, std::string_view drop_list);

  bool Allows(std::string_view database, std::string_view table, std::string_view column) const;
};

}  // namespace millrace::filter
