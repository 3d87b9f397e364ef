#pragma once

#include <string_view>

#include "base/error.h"

// These functions report patterns that have a single backslash. A properties file drops it, so such
// a pattern has two readings: Java's and Canal's, and the one that was typed. Where the two
// disagree, neither is safe to assume.

namespace millrace::filter {

// Throws kInvalid, saying what `key` does in each reading.
[[noreturn]] inline void FailOnBackslash(std::string_view key, std::string_view as_typed,
                                         std::string_view as_java) {
  Fail(ErrorKind::kInvalid,
       "{} has a single backslash, which a properties file drops. As typed, it {}; without the "
       "backslash, which is how Canal reads it, it {}. Double each backslash to get the first, or "
       "remove it to get the second",
       key, as_typed, as_java);
}

// Returns `compile()`, which compiles the text of `key` as it was typed.
template <typename Compile>
auto CompileAsTyped(std::string_view key, const Compile& compile) {
  try {
    return compile();
  } catch (const Error& error) {
    Fail(ErrorKind::kInvalid,
         "{} has a single backslash, which a properties file drops, and as typed {}; double each "
         "backslash that belongs to a pattern, and remove the others",
         key, error.what());
  }
}

}  // namespace millrace::filter
