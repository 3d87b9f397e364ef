#include "server/filter/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>

#include "base/error.h"
#include "base/owned.h"

namespace millrace::filter {
namespace {

constexpr size_t kExcerptBytes = 200;
constexpr uint32_t kMaxHeapKib = 8192;

auto NewMatchData() { return Own<pcre2_match_data_free>(pcre2_match_data_create(1, nullptr)); }

PCRE2_SPTR Bytes(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

std::string Reason(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

std::shared_ptr<pcre2_code> Compile(std::string_view pattern, std::string_view excerpt) {
  constexpr uint32_t kOptions = PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_CASELESS | PCRE2_DOTALL |
                                PCRE2_UTF | PCRE2_UCP | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code =
      pcre2_compile(Bytes(pattern), pattern.size(), kOptions, &error, &offset, nullptr);
  if (code == nullptr) {
    Fail(ErrorKind::kInvalid,
         "the filter pattern '{}' is not a regular expression: {} at offset {}", excerpt,
         Reason(error), offset);
  }
  return {code, pcre2_code_free};
}

const pcre2_code* Everything() {
  static const std::shared_ptr<pcre2_code> code = Compile(".*", ".*");
  return code.get();
}

}  // namespace

Regex::Regex(std::string_view pattern)
    : excerpt_(RepairUtf8(pattern.substr(0, kExcerptBytes))), code_(Compile(pattern, excerpt_)) {}

bool Regex::Matches(std::string_view text, uint32_t max_steps) const {
  const auto limits = Own<pcre2_match_context_free>(pcre2_match_context_create(nullptr));
  pcre2_set_match_limit(limits.get(), max_steps);
  pcre2_set_heap_limit(limits.get(), kMaxHeapKib);
  const int result =
      pcre2_match(code_.get(), Bytes(text), text.size(), 0, 0, NewMatchData().get(), limits.get());
  if (result < PCRE2_ERROR_NOMATCH) {
    Fail(ErrorKind::kRefused,
         "the filter pattern '{}' cannot be matched against {} ({}); write it without nested "
         "repetition",
         excerpt_, text, Reason(result));
  }
  return result != PCRE2_ERROR_NOMATCH;
}

size_t Regex::compiled_bytes() const {
  size_t size = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_SIZE, &size);
  return size;
}

std::string RepairUtf8(std::string_view text) {
  const auto data = NewMatchData();
  std::string repaired;
  for (;;) {
    const int result =
        pcre2_match(Everything(), Bytes(text), text.size(), 0, 0, data.get(), nullptr);
    if (result > PCRE2_ERROR_UTF8_ERR1 || result < PCRE2_ERROR_UTF8_ERR21) break;
    const size_t bad_byte = pcre2_get_startchar(data.get());
    repaired.append(text.substr(0, bad_byte)).append("\uFFFD");
    text.remove_prefix(bad_byte + 1);
  }
  return repaired.append(text);
}

static std::string ChangeCase(std::string_view text, std::string_view replacement) {
  const std::string valid = RepairUtf8(text);
  // A letter's other case takes at most three bytes for two; PCRE2 adds a final zero.
  std::string folded(valid.size() * 2 + 1, '\0');
  PCRE2_SIZE size = folded.size();
  const int result = pcre2_substitute(
      Everything(), Bytes(valid), valid.size(), 0, PCRE2_SUBSTITUTE_EXTENDED, nullptr, nullptr,
      Bytes(replacement), replacement.size(), reinterpret_cast<PCRE2_UCHAR*>(folded.data()), &size);
  if (result < 0)
    Fail(ErrorKind::kRefused, "cannot compare the name {}: {}", valid, Reason(result));
  folded.resize(size);
  return folded;
}

std::string FoldCase(std::string_view text) { return ChangeCase(text, "\\U$0"); }
std::string LowerCase(std::string_view text) { return ChangeCase(text, "\\L$0"); }

}  // namespace millrace::filter
