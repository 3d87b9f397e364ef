#include "server/filter/column_filter.h"

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "server/filter/regex.h"

namespace millrace::filter {
namespace {

// Control characters count too, since a properties file turns the "\n" of "id\name" into one.
bool IsPattern(std::string_view name) {
  return name.find_first_of("*\\[|`\t\n\r\f") != name.npos || name.find(".+") != name.npos;
}

}  // namespace

ColumnFilter::ColumnFilter(std::string_view keep_list, std::string_view drop_list)
    : keep_(Parse(keep_list)), drop_(Parse(drop_list)) {}

ColumnFilter::Columns ColumnFilter::Parse(std::string_view list) {
  constexpr size_t kNone = std::string_view::npos;
  Columns columns;
  for (const std::string_view item : SplitList(list, ',')) {
    const size_t colon = item.find(':');
    const std::string_view table = Trim(item.substr(0, colon));
    const std::vector<std::string_view> names =
        SplitList(colon == kNone ? "" : item.substr(colon + 1), '/');
    if (names.empty() || colon != item.rfind(':') || table.find('.') == kNone ||
        table.starts_with('.') || table.ends_with('.')) {
      Fail(ErrorKind::kInvalid,
           "the column filter item '{}' is not of the form schema.table:column/column", item);
    }
    if (IsPattern(table) || std::ranges::any_of(names, IsPattern)) {
      Fail(ErrorKind::kInvalid,
           "the column filter item '{}' holds a pattern, a quote or a backslash; list each table "
           "and column by its exact name",
           item);
    }
    std::set<std::string>& listed = columns[FoldCase(table)];
    for (const std::string_view name : names) listed.insert(FoldCase(name));
  }
  return columns;
}

bool ColumnFilter::Allows(std::string_view database, std::string_view table,
                          std::string_view column) const {
  if (keep_.empty() && drop_.empty()) return true;
  const std::string name = FoldCase(database) + '.' + FoldCase(table);
  if (const auto kept = keep_.find(name); kept != keep_.end()) {
    return kept->second.contains(FoldCase(column));
  }
  const auto dropped = drop_.find(name);
  return dropped == drop_.end() || !dropped->second.contains(FoldCase(column));
}

}  // namespace millrace::filter
