#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "server/filter/table_filter.h"

// The first line is a filter, and the rest a table's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using millrace::filter::TablePatterns;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::string_view list = input.substr(0, input.find('\n'));
  const std::string_view table = input.substr(std::min(list.size() + 1, size), 255);
  static const TablePatterns all(R"(.*\..*)");
  if (!all.Matches("shop", table)) std::abort();
  try {
    TablePatterns(list).Matches("shop", table);
  } catch (const millrace::Error&) {
    return 0;
  }
  return 0;
}
