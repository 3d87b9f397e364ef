#include "server/filter/table_filter.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "server/filter/as_typed.h"
#include "server/filter/regex.h"

namespace millrace::filter {
namespace {

constexpr std::string_view kWhiteKey = "canal.instance.filter.regex";
constexpr std::string_view kBlackKey = "canal.instance.filter.black.regex";
constexpr size_t kMaxPatterns = 10'000;
constexpr size_t kMaxCompiledBytes = size_t{8} << 20;
// The work that one name may cost: each pattern gets an equal share of the list's steps.
constexpr size_t kMaxStepsOfList = 50'000'000;
constexpr size_t kMaxStepsOfPattern = 2'000'000;

// The length of the character class that starts `text`; all of it if the class is not closed.
size_t ClassLength(std::string_view text) {
  size_t at = text.starts_with("[^") ? 2 : 1;
  if (text.substr(at).starts_with(']')) ++at;  // A bracket in first place is a member.
  for (bool in_posix_name = false; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text.substr(at).starts_with("[:")) {
      in_posix_name = true;
    } else if (text[at] == ']') {
      if (!in_posix_name || text[at - 1] != ':') return at + 1;
      in_posix_name = false;
    }
  }
  return text.size();
}

// The length of the first token of `text`: an escape, a class, a repeat count or one byte.
size_t TokenLength(std::string_view text) {
  if (text.front() == '\\') return std::min<size_t>(2, text.size());
  if (text.front() == '[') return ClassLength(text);
  if (text.front() == '{') {
    const size_t end = text.find_first_not_of("0123456789, ", 1);
    if (end != std::string_view::npos && text[end] == '}') return end + 1;
  }
  return 1;
}

std::vector<std::string_view> SplitPatterns(std::string_view list) {
  std::vector<std::string_view> patterns;
  while (!list.empty()) {
    size_t end = 0;
    while (end < list.size() && list[end] != ',') end += TokenLength(list.substr(end));
    if (const std::string_view item = Trim(list.substr(0, end)); !item.empty()) {
      patterns.push_back(item);
    }
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return patterns;
}

}  // namespace

TablePatterns::TablePatterns(std::string_view list) {
  if (list.size() > kMaxBytes) {
    Fail(ErrorKind::kInvalid, "the table filter has {} bytes, and the limit is {}", list.size(),
         kMaxBytes);
  }
  const std::vector<std::string_view> patterns = SplitPatterns(list);
  if (patterns.empty()) return;
  if (patterns.size() > kMaxPatterns) {
    Fail(ErrorKind::kInvalid, "the table filter has {} patterns, and the limit is {}",
         patterns.size(), kMaxPatterns);
  }
  auto compiled = std::make_shared<std::vector<Regex>>();
  size_t bytes = 0;
  for (const std::string_view pattern : patterns) {
    bytes += compiled->emplace_back(pattern).compiled_bytes();
    if (bytes > kMaxCompiledBytes) {
      Fail(ErrorKind::kInvalid,
           "the table filter compiles to more than {} bytes; use smaller repeat counts",
           kMaxCompiledBytes);
    }
  }
  compiled_ = std::move(compiled);
}

bool TablePatterns::Matches(std::string_view database, std::string_view table) const {
  if (empty()) return false;
  const std::string name = RepairUtf8(database) + '.' + RepairUtf8(table);
  const auto steps =
      static_cast<uint32_t>(std::min(kMaxStepsOfPattern, kMaxStepsOfList / compiled_->size()));
  return std::ranges::any_of(*compiled_,
                             [&](const Regex& pattern) { return pattern.Matches(name, steps); });
}

void TableFilter::SetAsTyped(std::string_view white_list, std::string_view black_list) {
  if (!white_list.empty())
    white_as_typed = CompileAsTyped(kWhiteKey, [&] { return TablePatterns(white_list); });
  if (!black_list.empty())
    black_as_typed = CompileAsTyped(kBlackKey, [&] { return TablePatterns(black_list); });
}

bool TableFilter::Allows(std::string_view database, std::string_view table) const {
  const auto admits = [&](const TablePatterns& list) {
    return list.empty() || list.Matches(database, table);
  };
  const bool is_white = admits(white);
  const bool is_white_as_typed = white_as_typed ? admits(*white_as_typed) : is_white;
  if (!is_white && !is_white_as_typed) return false;
  const bool is_black = black.Matches(database, table);
  const bool is_black_as_typed =
      black_as_typed ? black_as_typed->Matches(database, table) : is_black;
  const bool allowed = is_white && !is_black;
  const bool allowed_as_typed = is_white_as_typed && !is_black_as_typed;
  if ((!allowed && !allowed_as_typed) || own.Matches(database, table) || !admits(subscription))
    return false;
  if (allowed == allowed_as_typed) return true;
  const std::string name = fmt::format("{}.{}", database, table);
  FailOnBackslash(is_white != is_white_as_typed ? kWhiteKey : kBlackKey,
                  (allowed_as_typed ? "delivers " : "leaves out ") + name,
                  allowed ? "delivers that table" : "leaves that table out");
}

}  // namespace millrace::filter
