#include "base/error.h"

namespace millrace {

void FailWith(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

}  // namespace millrace
