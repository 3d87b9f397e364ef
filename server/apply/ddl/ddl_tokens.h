#pragma once

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "tsdb/lexer.h"
#include "tsdb/table.h"

namespace millrace::apply {

// A Piece is a token of a statement, with its place in the text.
struct Piece {
  tsdb::Token token;
  std::string_view spelling;
  int depth;  // Of parentheses.

  bool is_name() const {
    return token.kind == tsdb::TokenKind::kWord || token.kind == tsdb::TokenKind::kName;
  }
  bool Is(std::string_view word) const {
    return (token.kind == tsdb::TokenKind::kWord || token.kind == tsdb::TokenKind::kSymbol) &&
           EqualsIgnoringCase(token.text, word);
  }
  bool IsAny(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [this](std::string_view word) { return Is(word); });
  }
};

// The pieces point into `statement`. Throws if its text cannot be split into tokens.
std::vector<Piece> PiecesOf(const tsdb::Statement& statement);

// The index just after the table name that starts at `at`.
size_t AfterName(const std::vector<Piece>& pieces, size_t at);
tsdb::TableName NameAt(const std::vector<Piece>& pieces, size_t at, const std::string& database);

}  // namespace millrace::apply
