#pragma once

#include <string>
#include <string_view>

namespace millrace::tsdb {

// A UTF-8 name in lower case, which is how MySQL compares names when case does not count.
std::string FoldCase(std::string_view name);

}  // namespace millrace::tsdb
