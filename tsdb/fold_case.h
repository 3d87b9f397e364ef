#pragma once

#include <string>
#include <string_view>

namespace millrace::tsdb {

// FoldCase gives a UTF-8 name in lower case, which is how MySQL compares names that ignore case.
std::string FoldCase(std::string_view name);

}  // namespace millrace::tsdb
