#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;

namespace millrace::filter {

// Regex is a PCRE2 pattern that must match a whole text, ignoring case. It is an immutable value,
// so any thread may use it.
class Regex {
 public:
  // Throws kInvalid.
  explicit Regex(std::string_view pattern);

  // `text` must be valid UTF-8. Throws kRefused if the answer takes more than `max_steps`.
  bool Matches(std::string_view text, uint32_t max_steps) const;
  size_t compiled_bytes() const;

 private:
  std::string excerpt_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

// Replaces each byte that is not UTF-8 with U+FFFD. In PCRE2's own mode for such bytes nothing
// matches them, so even ".*" would drop a table that has one in its name.
std::string RepairUtf8(std::string_view text);

// FoldCase gives the same result for all texts that differ only in case.
std::string FoldCase(std::string_view text);
std::string LowerCase(std::string_view text);

}  // namespace millrace::filter
