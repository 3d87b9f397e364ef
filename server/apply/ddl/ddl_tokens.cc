#include "server/apply/ddl/ddl_tokens.h"

namespace millrace::apply {

std::vector<Piece> PiecesOf(const tsdb::Statement& statement) {
  std::vector<Piece> pieces;
  tsdb::Lexer lexer(statement);
  int depth = 0;
  while (tsdb::Token token = lexer.Next()) {
    const Piece& piece = pieces.emplace_back(Piece{std::move(token), lexer.spelling(), depth});
    depth += piece.Is("(") ? 1 : piece.Is(")") ? -1 : 0;
  }
  return pieces;
}

size_t AfterName(const std::vector<Piece>& pieces, size_t at) {
  return at + 2 < pieces.size() && pieces[at + 1].Is(".") ? at + 3 : at + 1;
}

tsdb::TableName NameAt(const std::vector<Piece>& pieces, size_t at, const std::string& database) {
  const size_t end = AfterName(pieces, at);
  return {end == at + 1 ? database : pieces.at(at).token.text, pieces.at(end - 1).token.text};
}

}  // namespace millrace::apply
