#include "tsdb/fold_case.h"

#include <algorithm>
#include <locale>

#include "base/text.h"

namespace millrace::tsdb {

std::string FoldCase(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) {
    return ToLower(name);
  }
  static const std::locale kUnicode("C.UTF-8");
  const auto& utf8 = std::use_facet<std::codecvt<wchar_t, char, std::mbstate_t>>(kUnicode);
  std::mbstate_t state{};

  std::wstring wide(name.size(), 0);
  const char* read = nullptr;
  wchar_t* wide_end = nullptr;
  utf8.in(state, name.data(), name.data() + name.size(), read, wide.data(),
          wide.data() + wide.size(), wide_end);
  std::use_facet<std::ctype<wchar_t>>(kUnicode).tolower(wide.data(), wide_end);

  std::string folded(2 * name.size(), 0);  // A few letters grow from two bytes to three.
  const wchar_t* wide_read = nullptr;
  char* folded_end = nullptr;
  state = {};
  utf8.out(state, wide.data(), wide_end, wide_read, folded.data(), folded.data() + folded.size(),
           folded_end);
  folded.resize(folded_end - folded.data());
  return folded.append(read, name.data() + name.size());
}

}  // namespace millrace::tsdb
