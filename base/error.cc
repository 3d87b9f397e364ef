#include "base/error.h"

namespace millrace {

ErrorType TypeOf(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr ? error->type() : ErrorKind::kRefused;
}

void FailWith(ErrorType type, fmt::string_view format, fmt::format_args args) {
  throw Error(type, fmt::vformat(format, args));
}

}  // namespace millrace
