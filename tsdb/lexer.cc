#include "tsdb/lexer.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "tsdb/sql_mode.h"

namespace millrace::tsdb {
namespace {

constexpr uint32_t kFirstWithSixDigitVersions = 80034;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsBlank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool IsControl(char c) { return static_cast<unsigned char>(c) < ' ' || c == 0x7f; }

bool IsWordPart(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' ||
         static_cast<unsigned char>(c) >= 0x80;
}

bool IsHexOrBits(std::string_view word) {
  if (word.size() < 3) return false;
  const auto only = [&](std::string_view digits) {
    return word.find_first_not_of(digits, 2) == std::string_view::npos;
  };
  return (word.starts_with("0x") && only("0123456789abcdefABCDEF")) ||
         (word.starts_with("0b") && only("01"));
}

void AppendEscaped(char c, std::string& out) {
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1a", 6);
  if (c == '%' || c == '_') out += '\\';
  const size_t index = kLetters.find(c);
  out += index == std::string_view::npos ? c : kMeanings[index];
}

}  // namespace

Token Lexer::Next() {
  token_start_ = rest_.data();
  const bool after_dot = std::exchange(after_dot_, false);
  if (std::exchange(after_name_, false) && At(0) == '.') {
    after_dot_ = true;
    return {TokenKind::kSymbol, Take(1)};
  }
  if (after_dot && IsWordPart(At(0))) return Word(true);

  SkipBlanksAndComments();
  token_start_ = rest_.data();
  if (rest_.empty()) {
    if (in_versioned_comment_) Fail(ErrorKind::kInvalid, "a comment is not closed");
    return {};
  }
  const char first = At(0);
  if (first == '`' || (first == '"' && (statement_.sql_mode & sql_mode::kAnsiQuotes) != 0)) {
    after_name_ = true;
    return {TokenKind::kName, Quoted(false)};
  }
  if ((first == 'n' || first == 'N') && At(1) == '\'') rest_.remove_prefix(1);
  if (At(0) == '\'' || At(0) == '"') {
    return {TokenKind::kString, Quoted((statement_.sql_mode & sql_mode::kNoBackslashEscapes) == 0)};
  }
  if (std::string_view("xXbB").find(first) != std::string_view::npos && At(1) == '\'') {
    rest_.remove_prefix(1);
    return {TokenKind::kNumber, fmt::format("{}'{}'", first, Quoted(false))};
  }
  if (const size_t length = NumberLength(); length > 0) return {TokenKind::kNumber, Take(length)};
  if (IsWordPart(first)) return Word(false);
  return {TokenKind::kSymbol, Take(1)};
}

void Lexer::SkipBlanksAndComments() {
  while (!rest_.empty()) {
    if (IsBlank(At(0))) {
      rest_.remove_prefix(1);
    } else if (At(0) == '#' || (rest_.starts_with("--") && (At(2) == ' ' || IsControl(At(2))))) {
      rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
    } else if (rest_.starts_with("/*!") ||
               (rest_.starts_with("/*M!") && IsMariaDb(statement_.server_version))) {
      OpenVersionedComment();
    } else if (rest_.starts_with("/*")) {
      rest_.remove_prefix(2);
      SkipComment(false);
    } else if (in_versioned_comment_ && rest_.starts_with("*/")) {
      rest_.remove_prefix(2);
      in_versioned_comment_ = false;
    } else {
      return;
    }
  }
}

void Lexer::OpenVersionedComment() {
  const bool of_mariadb = IsMariaDb(statement_.server_version);
  const bool only_for_mariadb = At(2) == 'M';
  rest_.remove_prefix(only_for_mariadb ? 4 : 3);
  uint32_t server = statement_.server_version - (of_mariadb ? kMariaDb : 0);
  // A server blanks the "!" of a comment that it skips. So if the version is unknown, this is code.
  if (statement_.server_version == 0) server = UINT32_MAX;
  size_t digits = 0;
  while (digits < 6 && IsDigit(At(digits))) ++digits;
  const bool allows_six = of_mariadb || (server >= kFirstWithSixDigitVersions && IsBlank(At(6)));
  if (digits == 6 && !allows_six) digits = 5;
  const uint32_t version = digits >= 5 ? NumberOrZero<uint32_t>(Take(digits)) : 0;
  // MariaDB passes over what is meant for MySQL 5.7 and later.
  const bool only_for_mysql = !only_for_mariadb && version >= 50700 && version <= 99999;
  if (version > server || (of_mariadb && only_for_mysql)) {
    SkipComment(true);
  } else {
    in_versioned_comment_ = true;
  }
}

void Lexer::SkipComment(bool may_nest) {
  for (int depth = 1; depth > 0;) {
    if (rest_.empty()) Fail(ErrorKind::kInvalid, "a comment is not closed");
    const bool opens = may_nest && depth == 1 && rest_.starts_with("/*");
    const bool closes = rest_.starts_with("*/");
    if (opens) ++depth;
    if (closes) --depth;
    rest_.remove_prefix(opens || closes ? 2 : 1);
  }
}

std::string Lexer::Quoted(bool backslash_escapes) {
  const char quote = At(0);
  std::string text;
  for (size_t i = 1; i < rest_.size(); ++i) {
    if (rest_[i] == '\\' && backslash_escapes) {
      AppendEscaped(At(++i), text);
    } else if (rest_[i] != quote) {
      text += rest_[i];
    } else if (At(i + 1) == quote) {
      text += rest_[++i];
    } else {
      rest_.remove_prefix(i + 1);
      return text;
    }
  }
  Fail(ErrorKind::kInvalid, "a quote is not closed");
}

Token Lexer::Word(bool after_dot) {
  size_t length = 0;
  while (IsWordPart(At(length))) ++length;
  std::string text = Take(length);
  if (!after_dot && IsHexOrBits(text)) return {TokenKind::kNumber, std::move(text)};
  after_name_ = At(0) == '.' && IsWordPart(At(1));
  return {after_dot || after_name_ ? TokenKind::kName : TokenKind::kWord, std::move(text)};
}

// 0 if no number starts here; digits that run into letters are a name.
size_t Lexer::NumberLength() const {
  size_t length = 0;
  const auto skip_digits = [&] {
    while (IsDigit(At(length))) ++length;
  };
  skip_digits();
  const size_t whole_digits = length;
  if (At(length) == '.' && (length > 0 || IsDigit(At(1)))) {
    ++length;
    skip_digits();
  }
  if (length > 0 && (At(length) == 'e' || At(length) == 'E')) {
    const size_t exponent = length + (At(length + 1) == '+' || At(length + 1) == '-' ? 2 : 1);
    if (IsDigit(At(exponent))) {
      length = exponent;
      skip_digits();
    }
  }
  return length == whole_digits && IsWordPart(At(length)) ? 0 : length;
}

std::string Lexer::Take(size_t count) {
  std::string text(rest_.substr(0, count));
  rest_.remove_prefix(count);
  return text;
}

}  // namespace millrace::tsdb
