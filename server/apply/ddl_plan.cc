#include "server/apply/ddl_plan.h"

#include <algorithm>

#include "proto/error.h"
#include "proto/exact.h"
#include "proto/sql_text.h"
#include "proto/text.h"
#include "server/apply/catalog.h"
#include "tsdb/lexer.h"

namespace millrace::apply {
namespace {

using Kind = tsdb::StatementKind;
using tsdb::TokenKind;

struct Piece {
  tsdb::Token token;
  std::string_view spelling;
  int depth;  // Of parentheses.

  bool is_name() const { return token.kind == TokenKind::kWord || token.kind == TokenKind::kName; }
  bool Is(std::string_view word) const {
    return (token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol) &&
           EqualsIgnoringCase(token.text, word);
  }
  bool IsAny(std::initializer_list<std::string_view> words) const {
    return std::ranges::any_of(words, [this](std::string_view word) { return Is(word); });
  }
};

std::vector<Piece> PiecesOf(const tsdb::Statement& statement) {
  std::vector<Piece> pieces;
  tsdb::Lexer lexer(statement);
  int depth = 0;
  for (tsdb::Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    const Piece& piece = pieces.emplace_back(Piece{std::move(token), lexer.spelling(), depth});
    depth += piece.Is("(") ? 1 : piece.Is(")") ? -1 : 0;
  }
  return pieces;
}

// The index behind the table name that starts at `at`.
size_t AfterName(const std::vector<Piece>& pieces, size_t at) {
  return at + 2 < pieces.size() && pieces[at + 1].Is(".") ? at + 3 : at + 1;
}

tsdb::TableName NameAt(const std::vector<Piece>& pieces, size_t at, const std::string& database) {
  const size_t end = AfterName(pieces, at);
  return {end == at + 1 ? database : pieces.at(at).token.text, pieces.at(end - 1).token.text};
}

bool IsAdditive(const std::vector<Piece>& pieces, Kind kind) {
  if (pieces.size() < 3) return false;
  if (pieces[0].Is("CREATE")) {
    return !pieces[1].Is("OR") && (kind == Kind::kCreateTable || kind == Kind::kCreateIndex ||
                                   kind == Kind::kCreateDatabase);
  }
  if (!pieces[0].Is("ALTER") || !pieces[1].Is("TABLE")) return false;
  const size_t first = AfterName(pieces, 2);
  for (size_t i = first; i < pieces.size(); ++i) {
    if (pieces[i].depth > 0) continue;
    const bool starts_clause = i == first || pieces[i - 1].Is(",");
    if (starts_clause && !pieces[i].IsAny({"ADD", "ALGORITHM", "LOCK"})) return false;
    if (pieces[i].Is("PARTITIONING") || (pieces[i].Is("PARTITION") && !pieces[i - 1].Is("ADD")))
      return false;
  }
  return true;
}

// A name that is given up must be taken again, by a second renaming or by a new column.
bool MayOnlyMoveRows(const std::vector<Piece>& pieces) {
  const auto count = [&pieces](std::string_view word) {
    return std::ranges::count_if(pieces, [word](const Piece& piece) { return piece.Is(word); });
  };
  const auto moves = count("TO") + count("CHANGE");
  return moves > 1 || (moves == 1 && count("ADD") > 0 && count("DROP") > 0) ||
         count("EXCHANGE") > 0;
}

bool NamesATable(const std::vector<Piece>& pieces, size_t at, Kind kind) {
  const Piece& before = pieces[at - 1];
  if (pieces[at].token.kind == TokenKind::kWord && pieces[at].IsAny({"IF", "TABLE", "TO", "AS"}))
    return false;
  if (before.IsAny({"REFERENCES", "LIKE", "TABLE", "TABLES"})) return true;
  if (before.Is("EXISTS"))
    return at >= 3 && at < 8 &&
           (pieces[at - 3].Is("TABLE") || (at >= 4 && pieces[at - 4].Is("TABLE")));
  if (before.Is("TRUNCATE")) return at == 1;
  if (before.Is("ON"))
    return !pieces[0].Is("ALTER") && (kind == Kind::kCreateIndex || kind == Kind::kDropIndex);
  if (pieces[0].IsAny({"DROP", "RENAME"})) return before.IsAny({",", "TO"});
  if (before.Is("RENAME")) return !pieces[at].IsAny({"COLUMN", "INDEX", "KEY"});
  return before.IsAny({"TO", "AS"}) && pieces[at - 2].Is("RENAME");
}

// Names that the mapping leaves alone keep their spelling.
std::string Renamed(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
                    const std::vector<Piece>& pieces, const Mapping& mapping) {
  std::string sql;
  const char* copied = statement.sql.data();
  const auto replace = [&](size_t first, size_t end, const std::string& text) {
    sql.append(copied, pieces[first].spelling.data()).append(text);
    copied = pieces[end - 1].spelling.data() + pieces[end - 1].spelling.size();
  };
  for (size_t i = !pieces.empty() && pieces[0].Is("TRUNCATE") ? 1 : 2; i < pieces.size(); ++i) {
    if (!pieces[i].is_name()) continue;
    const std::string& name = pieces[i].token.text;
    if (!summary.database.empty()) {
      if (name != summary.database || mapping.Database(name) == name) continue;
      replace(i, i + 1, QuoteName(mapping.Database(name)));
      break;
    }
    if (!NamesATable(pieces, i, summary.kind)) continue;
    const size_t end = AfterName(pieces, i);
    // A foreign key's table is in the database of its child.
    const std::string& home = pieces[i - 1].Is("REFERENCES") && !summary.tables.empty()
                                  ? summary.tables[0].database
                                  : statement.database;
    const tsdb::TableName table{end == i + 1 ? home : name, pieces[end - 1].token.text};
    const tsdb::TableName mapped = mapping.Table(table);
    const bool home_moves = pieces[i - 1].Is("REFERENCES") && !summary.tables.empty() &&
                            mapping.Table(summary.tables[0]).database != home;
    if (mapped != table || home_moves)
      replace(i, end, QuoteName(mapped.database) + "." + QuoteName(mapped.table));
    i = end - 1;
  }
  return sql.append(copied, statement.sql.data() + statement.sql.size());
}

std::string MappedColumnIn(const std::vector<Piece>& pieces, const tsdb::StatementSummary& summary,
                           const Mapping& mapping) {
  for (const tsdb::TableName& table : summary.tables) {
    for (const Piece& piece : pieces) {
      if (piece.is_name() && mapping.Column(table, piece.token.text) != piece.token.text)
        return piece.token.text;
    }
  }
  return "";
}

// For the text of SHOW CREATE TABLE, which quotes every name. A column that is left out takes the
// keys and checks that name it along.
std::string WithMappedColumns(const tsdb::Statement& statement, const tsdb::TableName& table,
                              const Mapping& mapping) {
  const std::vector<Piece> pieces = PiecesOf(statement);
  std::string sql;
  std::string clause;
  bool is_left_out = false;
  bool is_first = true;
  bool in_list = true;
  tsdb::TableName owner = table;
  const char* copied = statement.sql.data();
  for (size_t i = 3; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    clause.append(copied, piece.spelling.data());
    copied = piece.spelling.data() + piece.spelling.size();
    if (i == 3) {
      sql = std::exchange(clause, {}) + "(";
    } else if (piece.depth == 1 && (piece.Is(",") || piece.Is(")")) && in_list) {
      if (!is_left_out) sql.append(std::exchange(is_first, false) ? "" : ",").append(clause);
      in_list = piece.Is(",");
      clause = in_list ? "" : ")";
      is_left_out = false;
      owner = table;
    } else if (piece.token.kind == TokenKind::kName && piece.depth > 0 &&
               (piece.depth > 1 || pieces[i - 1].IsAny({"(", ","}))) {
      const std::string name = mapping.Column(owner, piece.token.text);
      is_left_out |= name.empty();
      clause += QuoteName(name);
    } else {
      if (piece.Is("REFERENCES")) owner = NameAt(pieces, i + 1, table.database);
      clause += piece.spelling;
    }
  }
  return sql.append(clause).append(copied, statement.sql.data() + statement.sql.size());
}

}  // namespace

DdlPlan PlanDdl(const client::Entry& entry, const Mapping& mapping) {
  DdlPlan plan;
  for (const auto& [key, value] : entry.Props()) {
    if (key.starts_with(exact::kSessionPrefix))
      plan.session.emplace(key.substr(exact::kSessionPrefix.size()), value);
  }
  plan.role = RoleOf(entry);
  if (plan.role == LoadRole::kLoaded) {  // As the text was read, with all its versioned comments.
    plan.session = {{"time_zone", "+00:00"},
                    {"explicit_defaults_for_timestamp", "1"},
                    {"sql_mode", "33554432" /* ALLOW_INVALID_DATES */},
                    {"version", "999999"}};
  }
  if (plan.role != LoadRole::kNone) plan.session["foreign_key_checks"] = "0";
  tsdb::Statement source{
      .sql = std::string(entry.sql),
      .database = std::string(entry.default_database),
      .sql_mode = ParseInteger<uint64_t>(plan.session["sql_mode"]).value_or(0),
      .server_version = ParseInteger<uint32_t>(plan.session["version"]).value_or(0)};
  // The rows of a CREATE TABLE ... SELECT follow as rows, and only a replica may say this.
  constexpr std::string_view kFilledLater = " START TRANSACTION";
  if (source.sql.ends_with(kFilledLater))
    source.sql.resize(source.sql.size() - kFilledLater.size());
  const tsdb::StatementSummary summary = tsdb::Summarize(source);
  plan.statement = source;
  plan.statement.database = mapping.Database(source.database);
  try {
    if (plan.role == LoadRole::kLoaded)
      source.sql = WithMappedColumns(source, {source.database, std::string(entry.table)}, mapping);
    const std::vector<Piece> pieces = PiecesOf(source);
    plan.is_additive = IsAdditive(pieces, summary.kind);
    plan.may_only_move_rows = MayOnlyMoveRows(pieces);
    plan.statement.sql = Renamed(source, summary, pieces, mapping);
    if (const std::string column = MappedColumnIn(pieces, summary, mapping);
        !column.empty() && plan.role != LoadRole::kLoaded) {
      plan.obstacle = "it names the mapped column " + column;
    }
  } catch (const Error& error) {
    plan.obstacle = error.what();
  }
  plan.summary = tsdb::Summarize(plan.statement);
  if (plan.summary.database != mapping.Database(summary.database) ||
      !std::ranges::equal(plan.summary.tables, summary.tables, {}, {},
                          [&](const tsdb::TableName& name) { return mapping.Table(name); })) {
    plan.obstacle = "its names could not be mapped";
  }
  return plan;
}

std::optional<std::string> FitToLoad(const DdlPlan& plan,
                                     const std::function<bool(const tsdb::TableName&)>& exists) {
  const std::string& sql = plan.statement.sql;
  const std::vector<tsdb::TableName>& tables = plan.summary.tables;
  if (plan.role < LoadRole::kUnfinished || tables.empty()) return sql;
  if (plan.role == LoadRole::kLoaded) return exists(tables[0]) ? std::nullopt : std::optional(sql);
  const Kind kind = plan.summary.kind;
  if (kind != Kind::kCreateTable && std::ranges::none_of(tables, exists)) return std::nullopt;
  if (!plan.obstacle.empty()) return sql;
  const std::vector<Piece> pieces = PiecesOf(plan.statement);
  const auto name_at = [&](size_t at) { return NameAt(pieces, at, plan.statement.database); };
  if (kind == Kind::kCreateTable) {
    const size_t after = AfterName(pieces, pieces.at(2).Is("IF") ? 5 : 2);
    const size_t like = pieces.at(after).Is("(") ? after + 1 : after;
    if (pieces.at(like).Is("LIKE") && !exists(name_at(like + 1))) return std::nullopt;
    return sql;
  }
  if (std::ranges::all_of(tables, exists)) return sql;
  std::vector<std::string> parts;
  if (kind == Kind::kDropTable) {
    for (const tsdb::TableName& table : tables) {
      if (exists(table)) parts.push_back(QuoteTable(table));
    }
    return "DROP TABLE " + Join(parts, ", ");
  }
  if (!pieces[0].Is("RENAME")) return sql;
  std::map<tsdb::TableName, bool> is_there;  // After the renamings so far.
  for (const tsdb::TableName& table : tables) is_there[table] = exists(table);
  for (size_t at = 2; at < pieces.size(); ++at) {
    const tsdb::TableName from = name_at(at);
    while (!pieces.at(at).Is("TO") || pieces[at - 1].Is(".")) ++at;
    const tsdb::TableName to = name_at(++at);
    at = AfterName(pieces, at);
    if (!std::exchange(is_there[from], false)) continue;
    is_there[to] = true;
    parts.push_back(QuoteTable(from) + " TO " + QuoteTable(to));
  }
  if (parts.empty()) return std::nullopt;
  return "RENAME TABLE " + Join(parts, ", ");
}

}  // namespace millrace::apply
