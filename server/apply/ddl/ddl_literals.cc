#include "server/apply/ddl/ddl_literals.h"

#include "base/error.h"
#include "server/rows/charset_decoder.h"
#include "tsdb/charset.h"
#include "tsdb/sql_mode.h"

namespace millrace::apply {
namespace {

bool IsQuote(char c) { return c == '\'' || c == '"'; }

// No character set has a quote as the second byte of a character, so the quotes of a text and of
// its UTF-8 form pair up.
std::vector<size_t> QuotesIn(std::string_view text) {
  std::vector<size_t> places;
  for (size_t at = 0; at < text.size(); ++at) {
    if (IsQuote(text[at])) places.push_back(at);
  }
  return places;
}

// Whether `byte` starts a two-byte character whose second byte may look like a backslash.
bool StartsTwoBytes(std::string_view charset, unsigned char byte) {
  if (charset == "sjis" || charset == "cp932") return byte > 0x80 && (byte < 0xa0 || byte >= 0xe0);
  return byte > 0x80 && (charset == "gbk" || charset == "gb18030" || charset == "big5");
}

std::string BytesOfString(std::string_view spelling, std::string_view charset, uint64_t sql_mode) {
  const bool has_escapes = (sql_mode & tsdb::sql_mode::kNoBackslashEscapes) == 0;
  tsdb::Statement literal{.sql_mode = sql_mode};
  bool is_second = false;
  for (const char c : spelling) {
    literal.sql.append(is_second && has_escapes && c == '\\' ? 2 : 1, c);
    is_second = !is_second && StartsTwoBytes(charset, c);
  }
  return tsdb::Lexer(literal).Next().text;
}

bool IsLabel(const std::vector<Piece>& pieces, size_t at) {
  size_t open = at;
  while (open > 0 && pieces[open].depth >= pieces[at].depth) --open;
  return open > 0 && pieces[open - 1].IsAny({"ENUM", "SET"});
}

// One string, or several in a row, which count as one.
struct StringLiteral {
  size_t first;
  std::string text;
  std::string bytes;
};

// The literal in hex, or nothing if its plain text gives the target the same value.
std::optional<std::string> HexSpelling(const std::vector<Piece>& pieces,
                                       const StringLiteral& literal, std::string_view client,
                                       std::string_view connection) {
  if (rows::IsAscii(literal.bytes)) return std::nullopt;
  const Piece& before = pieces[literal.first - 1];
  std::string hex = " X'" + ToHex(literal.bytes) + "' ";
  const bool is_same = literal.bytes == literal.text;
  // An introducer and the prefix N take the client's bytes as they are.
  if (before.token.kind == tsdb::TokenKind::kWord && before.token.text.starts_with('_') &&
      tsdb::FindCharset(before.token.text.substr(1)) != nullptr)
    return is_same ? std::nullopt : std::optional(hex);
  if (!IsQuote(pieces[literal.first].spelling[0]))
    return is_same ? std::nullopt : std::optional("_utf8" + hex);
  const bool is_converted = client != connection && client != "binary" && connection != "binary";
  const bool is_comment =
      before.Is("COMMENT") || (before.Is("=") && pieces[literal.first - 2].Is("COMMENT"));
  if (is_converted || is_comment ||
      (is_same && (connection == "utf8mb4" || connection == "binary")))
    return std::nullopt;
  if (IsLabel(pieces, literal.first))
    return connection == "binary" ? std::optional(hex) : std::nullopt;
  const bool is_invalid =
      std::ranges::count(literal.text, '?') > std::ranges::count(literal.bytes, '?') ||
      (connection == "utf8mb3" &&
       std::ranges::any_of(literal.bytes, [](unsigned char byte) { return byte >= 0xf0; }));
  if (connection == "binary" || is_invalid) return hex;
  if (is_same && connection == "utf8mb3") return std::nullopt;
  if (client != "binary" && !before.Is("DEFAULT")) return std::nullopt;
  return fmt::format(" _{}{}", connection, hex);
}

}  // namespace

std::string WithLiteralBytes(tsdb::Statement statement, std::string_view bytes,
                             std::string_view client, std::string_view connection) {
  statement.sql = rows::ToUtf8(bytes, client == "binary" ? "utf8mb4" : client);
  const std::vector<size_t> in_text = QuotesIn(statement.sql);
  const std::vector<size_t> in_bytes = QuotesIn(bytes);
  if (in_text.size() != in_bytes.size())
    Fail(ErrorKind::kInvalid, "its text is not valid in the character set {}", client);
  const auto quote_from = [&](const char* place) {
    const auto found = std::ranges::lower_bound(in_text, place - statement.sql.data());
    return in_bytes.at(found - in_text.begin());
  };
  DdlEdits edits(statement);
  const std::vector<Piece>& pieces = edits.pieces();
  for (size_t i = 2; i < pieces.size(); ++i) {
    StringLiteral literal{.first = i};
    for (; i < pieces.size() && pieces[i].token.kind == tsdb::TokenKind::kString; ++i) {
      const size_t open = quote_from(&pieces[i].spelling.front());
      const size_t close = quote_from(&pieces[i].spelling.back());
      literal.text += pieces[i].token.text;
      literal.bytes +=
          BytesOfString(bytes.substr(open, close + 1 - open), client, statement.sql_mode);
    }
    if (std::optional<std::string> hex = HexSpelling(pieces, literal, client, connection))
      edits.Replace(literal.first, i, *hex);
  }
  return edits.Text();
}

void ShiftLocalTimes(DdlEdits& edits, std::string_view local_times,
                     const std::function<bool(const std::string& column)>& is_timestamp) {
  const std::vector<Piece>& pieces = edits.pieces();
  const std::optional<TableLayout> layout = LayoutOf(pieces);
  if (!layout || local_times.empty()) return;
  std::map<std::string_view, std::string_view> shifted;
  for (const std::string_view pair : SplitList(local_times, ','))
    shifted[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  const auto shift = [&](size_t at) {
    const size_t first = at;
    if (edits.Has(at, {"TIMESTAMP"}) || edits.Has(at, {"DATE"})) ++at;
    if (at >= pieces.size()) return;
    if (const auto found = shifted.find(pieces[at].token.text); found != shifted.end())
      edits.Replace(first, at + 1, fmt::format("'{}'", found->second));
  };
  for (const TableLayout::Clause& clause : layout->clauses) {
    if (clause.column && edits.Has(*clause.column + 1, {"TIMESTAMP"})) {
      if (const auto word = FindWord(pieces, AttributesOf(pieces, clause), {"DEFAULT"}))
        shift(*word + 1);
    } else if (edits.Has(clause.first, {"ALTER"})) {
      for (size_t i = clause.first + 2; i < clause.end; ++i) {
        if (edits.Has(i, {"SET", "DEFAULT"}) && is_timestamp(pieces[i - 1].token.text))
          shift(i + 2);
      }
    }
  }
  bool in_partitions = false;
  for (size_t i = 0; i < pieces.size(); ++i) {
    in_partitions |= pieces[i].Is("PARTITION");
    if (in_partitions && edits.Has(i, {"UNIX_TIMESTAMP", "("})) shift(i + 2);
  }
}

}  // namespace millrace::apply
