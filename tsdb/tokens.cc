#include "tsdb/tokens.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::tsdb {

const Token& Tokens::Peek(size_t ahead) {
  while (ahead_.size() <= ahead) ahead_.push_back(lexer_.Next());
  return ahead_[ahead];
}

bool Tokens::Is(std::string_view phrase, size_t ahead) {
  for (;; ++ahead) {
    const size_t blank = phrase.find(' ');
    const Token& token = Peek(ahead);
    if (token.kind != TokenKind::kWord && token.kind != TokenKind::kSymbol) return false;
    if (!EqualsIgnoringCase(token.text, phrase.substr(0, blank))) return false;
    if (blank == std::string_view::npos) return true;
    phrase.remove_prefix(blank + 1);
  }
}

bool Tokens::IsAny(Phrases phrases, size_t ahead) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Is(phrase, ahead); });
}

bool Tokens::IsName(size_t ahead) {
  const TokenKind kind = Peek(ahead).kind;
  return kind == TokenKind::kWord || kind == TokenKind::kName;
}

bool Tokens::AtEnd() {
  while (Is("; ;")) Take();
  return Peek(Is(";") ? 1 : 0).kind == TokenKind::kEnd;
}

Token Tokens::Take() {
  if (Peek().kind == TokenKind::kEnd) Reject();
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  return token;
}

bool Tokens::Accept(std::string_view phrase) {
  if (!Is(phrase)) return false;
  ahead_.erase(ahead_.begin(), ahead_.begin() + std::ranges::count(phrase, ' ') + 1);
  return true;
}

bool Tokens::AcceptAny(Phrases phrases) {
  return std::ranges::any_of(phrases, [&](std::string_view phrase) { return Accept(phrase); });
}

bool Tokens::AcceptOption(Phrases names) {
  if (!AcceptAny(names)) return false;
  Accept("=");
  Value();
  return true;
}

void Tokens::Expect(std::string_view phrase) {
  if (!Accept(phrase)) Reject();
}

void Tokens::ExpectAny(Phrases phrases) {
  if (!AcceptAny(phrases)) Reject();
}

void Tokens::ExpectEnd() {
  if (!AtEnd()) Reject();
}

std::string Tokens::Name() {
  if (!IsName() || Peek().text.empty()) Reject();
  return Take().text;
}

TableName Tokens::Table() {
  const bool leading_dot = Accept(".");  // 5.7 reads ".t" as "t".
  std::string first = Name();
  if (!leading_dot && Accept(".")) return {std::move(first), Name()};
  if (statement_.database.empty()) {
    Fail(ErrorKind::kInvalid, "table `{}` is named without a database", first);
  }
  return {statement_.database, std::move(first)};
}

uint32_t Tokens::Integer() {
  const auto value = ParseNumber<uint32_t>(Peek().text);
  if (Peek().kind != TokenKind::kNumber || !value) Reject();
  Take();
  return *value;
}

std::string Tokens::Value() {
  if (Peek().kind == TokenKind::kSymbol) Reject();
  return Take().text;
}

void Tokens::SkipBrackets() {
  Expect("(");
  for (size_t depth = 1; depth > 0; Take()) {
    if (Is("(")) ++depth;
    if (Is(")")) --depth;
  }
}

void Tokens::SkipOne() {
  if (Is("(")) return SkipBrackets();
  Take();
}

void Tokens::Reject() {
  const Token& token = Peek();
  if (token.kind == TokenKind::kEnd) Fail(ErrorKind::kInvalid, "the statement ends too early");
  // A literal may be a secret or a row's value.
  if (token.kind == TokenKind::kString) Fail(ErrorKind::kInvalid, "a string is not understood");
  if (token.kind == TokenKind::kNumber) Fail(ErrorKind::kInvalid, "a number is not understood");
  constexpr size_t kLongestName = 64 * 3;
  Fail(ErrorKind::kInvalid, "`{}` is not understood", token.text.substr(0, kLongestName));
}

}  // namespace millrace::tsdb
