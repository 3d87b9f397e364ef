#pragma once

#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>

#include "tsdb/lexer.h"

namespace millrace::tsdb {

// Tokens gives the parsers a statement's tokens, with lookahead. A phrase is keywords and symbols
// with one blank between them, such as "IF NOT EXISTS". It is a local of its caller, and
// `statement` must outlive it. A method that needs a token and finds another throws kInvalid.
class Tokens {
 public:
  using Phrases = std::initializer_list<std::string_view>;

  explicit Tokens(const Statement& statement) : statement_(statement), lexer_(statement) {}

  const Statement& statement() const { return statement_; }

  const Token& Peek(size_t ahead = 0);
  bool Is(std::string_view phrase, size_t ahead = 0);
  bool IsAny(Phrases phrases, size_t ahead = 0);
  bool IsName(size_t ahead = 0);
  bool AtEnd();

  Token Take();
  bool Accept(std::string_view phrase);
  bool AcceptAny(Phrases phrases);   // The first that matches.
  bool AcceptOption(Phrases names);  // One of them, an optional "=", and a value.
  void Expect(std::string_view phrase);
  void ExpectAny(Phrases phrases);
  void ExpectEnd();

  std::string Name();
  TableName Table();  // In the default database unless it names one.
  uint32_t Integer();
  std::string Value();  // One name, string or number.
  void SkipBrackets();  // From "(" to its ")", at any depth.
  void SkipOne();       // One token, or a bracket with all that it holds.

  [[noreturn]] void Reject();

 private:
  const Statement& statement_;
  Lexer lexer_;
  std::deque<Token> ahead_;
};

}  // namespace millrace::tsdb
