#pragma once

#include <string>
#include <string_view>

#include "tsdb/statement.h"

namespace millrace::tsdb {

enum class TokenKind {
  kWord,  // A keyword or a bare name.
  kName,  // A name that cannot be a keyword: it is quoted, or touches a dot.
  kString,
  kNumber,  // Also a hexadecimal or bit literal.
  kSymbol,  // One character.
  kEnd,
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string text;  // Without quotes, and with escapes resolved.

  explicit operator bool() const { return kind != TokenKind::kEnd; }
};

// Lexer splits a statement into tokens as its server did, and reads only as far as it is asked to.
// It is a local of its caller, and `statement` must outlive it.
class Lexer {
 public:
  explicit Lexer(const Statement& statement) : statement_(statement), rest_(statement.sql) {}

  Token Next();  // Throws kInvalid if a quote or comment is not closed.
  // The last token as the statement spells it.
  std::string_view spelling() const { return {token_start_, rest_.data()}; }

 private:
  void SkipBlanksAndComments();
  void OpenVersionedComment();
  void SkipComment(bool may_nest);
  std::string Quoted(bool backslash_escapes);
  Token Word(bool after_dot);
  size_t NumberLength() const;
  std::string Take(size_t count);
  char At(size_t index) const { return index < rest_.size() ? rest_[index] : '\0'; }

  const Statement& statement_;
  std::string_view rest_;
  const char* token_start_ = rest_.data();
  bool in_versioned_comment_ = false;
  bool after_name_ = false;  // The next character touches a name, so a dot qualifies it.
  bool after_dot_ = false;   // The next character touches such a dot.
};

}  // namespace millrace::tsdb
