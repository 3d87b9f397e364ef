#pragma once

#include <map>
#include <optional>

#include "server/apply/ddl/ddl_tokens.h"

namespace millrace::apply {

// DdlEdits collects changes to a statement's text, by the indexes of its pieces. Blanks and
// comments stay, and only the first change of a piece counts. It is a local value that the
// statement must outlive. The constructor throws as PiecesOf does.
class DdlEdits {
 public:
  explicit DdlEdits(const tsdb::Statement& statement)
      : statement_(statement), pieces_(PiecesOf(statement)) {}

  const std::vector<Piece>& pieces() const { return pieces_; }
  // Whether the pieces from `at` on are these words. It is false beyond either end.
  bool Has(size_t at, std::initializer_list<std::string_view> words) const;

  void Replace(size_t first, size_t end, std::string_view text);
  void Remove(size_t first, size_t end) { Replace(first, end, ""); }
  void InsertAfter(size_t at, std::string_view text) { insertions_[at] += text; }
  std::string Text() const;

 private:
  const tsdb::Statement& statement_;
  std::vector<Piece> pieces_;
  std::map<size_t, std::string> replacements_;
  std::map<size_t, std::string> insertions_;
};

// The index just after the parenthesis that closes the one at `open`.
size_t AfterParentheses(const std::vector<Piece>& pieces, size_t open);

// TableLayout locates the parts of a CREATE TABLE or ALTER TABLE, as indexes of its pieces.
struct TableLayout {
  // One comma-separated item of a list of columns and keys, or of an ALTER.
  struct Clause {
    size_t first;
    size_t end;
    std::optional<size_t> column;  // The name of the column that it defines; the type follows.
  };

  size_t name = 0;
  std::optional<size_t> list_end;  // The parenthesis that closes the list of a CREATE TABLE.
  std::vector<Clause> clauses;
  std::vector<size_t> options;  // The table's options, without what they have in parentheses.
};

std::optional<TableLayout> LayoutOf(const std::vector<Piece>& pieces);  // None for other DDL.

// The pieces after a column's name, without what they have in parentheses.
std::vector<size_t> AttributesOf(const std::vector<Piece>& pieces,
                                 const TableLayout::Clause& clause);
// The first of `indexes` that is one of the words.
std::optional<size_t> FindWord(const std::vector<Piece>& pieces, const std::vector<size_t>& indexes,
                               std::initializer_list<std::string_view> words);

}  // namespace millrace::apply
