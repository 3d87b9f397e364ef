#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace millrace::testing {

// Matches a callable that throws an Error of `kind` whose text holds `part`.
inline auto Fails(ErrorKind kind, const std::string& part) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::kind, kind),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(part))));
}

// The same for an Error that has `cause`.
inline auto Fails(Cause cause, const std::string& part) {
  return ::testing::Throws<Error>(
      ::testing::AllOf(::testing::Property(&Error::cause, cause),
                       ::testing::Property(&Error::what, ::testing::HasSubstr(part))));
}

}  // namespace millrace::testing
