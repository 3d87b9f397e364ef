#include "server/rows/json_path.h"

#include <charconv>

#include "base/error.h"
#include "server/rows/charset_decoder.h"

namespace millrace::rows {
namespace {

[[noreturn]] void FailOnPath() { Fail(ErrorKind::kCorrupt, "a JSON diff has a malformed path"); }

}  // namespace

JsonPathReader::JsonPathReader(std::string_view path, TextArena& keys) : rest_(path), keys_(keys) {
  if (!Take("$")) FailOnPath();
}

JsonPathLeg JsonPathReader::Next() {
  if (Take(".\"")) return {.is_member = true, .key = TakeQuotedKey()};
  if (Take(".")) {
    const std::string_view key = rest_.substr(0, rest_.find_first_of(".["));
    if (key.empty()) FailOnPath();
    rest_.remove_prefix(key.size());
    return {.is_member = true, .key = key};
  }
  if (Take("[last]")) return {.from_end = true};
  JsonPathLeg leg{.from_end = Take("[last-")};
  if (!leg.from_end && !Take("[")) FailOnPath();
  const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), leg.index);
  rest_.remove_prefix(end - rest_.data());
  if (error != std::errc() || !Take("]")) FailOnPath();
  return leg;
}

bool JsonPathReader::Take(std::string_view prefix) {
  if (!rest_.starts_with(prefix)) return false;
  rest_.remove_prefix(prefix.size());
  return true;
}

std::string_view JsonPathReader::TakeQuotedKey() {
  constexpr std::string_view kLetters = "\"\\/bfnrt";
  constexpr std::string_view kMeanings = "\"\\/\b\f\n\r\t";
  while (!Take("\"")) {
    if (Take("\\u")) {
      // MySQL escapes only control characters, so there are no surrogate pairs.
      keys_.Commit(WriteUtf8(keys_.Reserve(4), TakeHexUnit()));
      continue;
    }
    const bool is_escaped = Take("\\");
    if (rest_.empty()) FailOnPath();
    if (is_escaped) {
      const size_t at = kLetters.find(rest_.front());
      if (at == std::string_view::npos) FailOnPath();
      keys_.Append(kMeanings.substr(at, 1));
    } else {
      keys_.Append(rest_.substr(0, 1));
    }
    rest_.remove_prefix(1);
  }
  return keys_.Finish();
}

uint32_t JsonPathReader::TakeHexUnit() {
  constexpr size_t kDigits = 4;
  if (rest_.size() < kDigits) FailOnPath();
  uint32_t unit = 0;
  const char* end = rest_.data() + kDigits;
  if (std::from_chars(rest_.data(), end, unit, 16).ptr != end) FailOnPath();
  rest_.remove_prefix(kDigits);
  return unit;
}

}  // namespace millrace::rows
