#include "tsdb/expression.h"

#include <algorithm>
#include <array>

#include "base/sql_text.h"
#include "base/text.h"
#include "tsdb/fold_case.h"

namespace millrace::tsdb {

bool ReadsSessionSettings(std::string_view expression) {
  // They read time_zone, default_week_format, lc_time_names or div_precision_increment.
  constexpr std::array kParts = {"from_unixtime(", "unix_timestamp(", "week(",
                                 "monthname(",     "dayname(",        " / "};
  const std::string lower = ToLower(expression);
  return std::ranges::any_of(
      kParts, [&lower](const char* part) { return lower.find(part) != std::string::npos; });
}

bool ReadsColumn(std::string_view expression, std::string_view column) {
  return FoldCase(expression).find(FoldCase(QuoteName(column))) != std::string::npos;
}

}  // namespace millrace::tsdb
