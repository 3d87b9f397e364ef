#pragma once

#include <string>
#include <string_view>

namespace millrace::rows {

// Text in one of MySQL's character sets, as the UTF-8 that MySQL's own conversion gives: '?' for
// what has no Unicode form. The result is always valid UTF-8. "binary" gives one code point per
// byte. Throws kRefused for a character set that is not known.
std::string ToUtf8(std::string_view bytes, std::string_view charset);

}  // namespace millrace::rows
