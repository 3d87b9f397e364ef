#include "server/apply/ddl/ddl_plan.h"

#include <algorithm>

#include "base/error.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "proto/exact.h"
#include "proto/exact_ddl.h"
#include "server/apply/ddl/ddl_literals.h"
#include "server/apply/target/target_table.h"
#include "tsdb/charset.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

using Kind = tsdb::StatementKind;
using tsdb::TokenKind;

// Definitions can stay the same only if a freed name is reused, by another rename or a new column.
bool MayOnlyMoveRows(const std::vector<Piece>& pieces) {
  const auto count = [&pieces](std::string_view word) {
    return std::ranges::count_if(pieces, [word](const Piece& piece) { return piece.Is(word); });
  };
  const auto moves = count("TO") + count("CHANGE");
  return moves > 1 || (moves == 1 && count("ADD") > 0 && count("DROP") > 0) ||
         count("EXCHANGE") > 0;
}

// Whether the piece is the TABLE or SEQUENCE keyword that the statement's table names follow.
bool StartsNames(const std::vector<Piece>& pieces, size_t at) {
  return at > 0 && pieces[at].IsAny({"TABLE", "TABLES", "SEQUENCE"}) &&
         std::all_of(
             pieces.begin(), pieces.begin() + static_cast<ptrdiff_t>(at), [](const Piece& piece) {
               return piece.IsAny(
                   {"CREATE", "OR", "REPLACE", "ALTER", "ONLINE", "IGNORE", "DROP", "RENAME"});
             });
}

bool NamesATable(const std::vector<Piece>& pieces, size_t at, Kind kind) {
  const Piece& before = pieces[at - 1];
  if (pieces[at].token.kind == TokenKind::kWord && pieces[at].IsAny({"IF", "TABLE", "TO", "AS"}))
    return false;
  if (at == 1) return before.Is("TRUNCATE");
  if (before.IsAny({"REFERENCES", "TABLE"}) || StartsNames(pieces, at - 1)) return true;
  if (before.Is("LIKE")) return before.depth == 0 || (before.depth == 1 && pieces[at - 2].Is("("));
  if (before.Is("EXISTS"))
    return at >= 4 && StartsNames(pieces, at - (pieces[at - 2].Is("NOT") ? 4 : 3));
  if (before.Is("("))  // A key may have such a name too.
    return pieces[at - 2].IsAny({"NEXTVAL", "LASTVAL", "SETVAL"}) &&
           !pieces[at - 3].IsAny({"KEY", "INDEX", "UNIQUE"});
  if (before.Is("FOR")) return pieces[at - 2].Is("VALUE");
  if (before.Is("ON"))
    return !pieces[0].Is("ALTER") && (kind == Kind::kCreateIndex || kind == Kind::kDropIndex);
  if (pieces[0].IsAny({"DROP", "RENAME"})) return before.IsAny({",", "TO"});
  if (before.Is("RENAME")) return !pieces[at].IsAny({"COLUMN", "INDEX", "KEY"});
  return before.IsAny({"TO", "AS"}) && pieces[at - 2].Is("RENAME");
}

// Renamer maps the names in a statement to the target's. A source that folds names accepts them in
// any case, and logs its rows under the folded ones.
class Renamer {
 public:
  Renamer(const Mapping& mapping, bool folds) : mapping_(mapping), folds_(folds) {}

  std::string Fold(const std::string& name) const { return folds_ ? tsdb::FoldCase(name) : name; }
  tsdb::TableName Fold(const tsdb::TableName& name) const {
    return {Fold(name.database), Fold(name.table)};
  }
  std::string Database(const std::string& name) const { return mapping_.Database(Fold(name)); }
  tsdb::TableName Table(const tsdb::TableName& name) const { return mapping_.Table(Fold(name)); }

 private:
  const Mapping& mapping_;
  bool folds_;
};

// Names that stay the same keep their spelling.
void Rename(DdlEdits& edits, const std::string& database, const tsdb::StatementSummary& summary,
            const Renamer& renamer) {
  const std::vector<Piece>& pieces = edits.pieces();
  for (size_t i = edits.Has(0, {"TRUNCATE"}) ? 1 : 2; i < pieces.size(); ++i) {
    if (!pieces[i].is_name()) continue;
    const std::string& name = pieces[i].token.text;
    if (!summary.database.empty()) {
      if (name != summary.database || renamer.Database(name) == name) continue;
      return edits.Replace(i, i + 1, QuoteName(renamer.Database(name)));
    }
    if (!NamesATable(pieces, i, summary.kind)) continue;
    const size_t end = AfterName(pieces, i);
    // A foreign key's table is in the database of its child.
    const bool is_parent = pieces[i - 1].Is("REFERENCES") && !summary.tables.empty();
    const std::string& home = is_parent ? summary.tables[0].database : database;
    const tsdb::TableName table = NameAt(pieces, i, home);
    const tsdb::TableName mapped = renamer.Table(table);
    if (mapped != table || (is_parent && renamer.Table(summary.tables[0]).database != home))
      edits.Replace(i, end, QuoteTable(mapped));
    i = end - 1;
  }
}

// CREATE TABLE ... SELECT is logged with START TRANSACTION, which only a replica may use, and then
// rows.
void RemoveStartTransaction(DdlEdits& edits) {
  const std::optional<TableLayout> layout = LayoutOf(edits.pieces());
  if (!layout) return;
  for (const size_t i : layout->options) {
    if (edits.Has(i, {"START", "TRANSACTION"})) edits.Remove(i, i + 2);
  }
}

// Applies --map to the columns in SHOW CREATE TABLE's text, which quotes every name. If a column is
// left out, so are the keys and checks that name it.
std::string WithMappedColumns(const tsdb::Statement& statement, const tsdb::TableName& table,
                              const Mapping& mapping) {
  const std::vector<Piece> pieces = PiecesOf(statement);
  std::string sql;
  std::string clause;
  bool is_left_out = false;
  bool keeps_column = false;
  bool changes_other_columns = false;  // The clause is a cascading foreign key.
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
      if (is_left_out && changes_other_columns) {
        Fail(ErrorKind::kRefused,
             "--map leaves out a column of a foreign key that cascades, so the copy would miss "
             "those changes; keep that column");
      }
      keeps_column = changes_other_columns = false;
      if (!is_left_out) sql.append(std::exchange(is_first, false) ? "" : ",").append(clause);
      in_list = piece.Is(",");
      clause = in_list ? "" : ")";
      is_left_out = false;
      owner = table;
    } else if (piece.token.kind == TokenKind::kName && piece.depth > 0 &&
               (piece.depth > 1 || pieces[i - 1].IsAny({"(", ","}))) {
      const std::string name = mapping.Column(owner, piece.token.text);
      is_left_out |= name.empty();
      keeps_column |= !name.empty() && owner == table;
      clause += QuoteName(name);
    } else {
      if (piece.Is("REFERENCES")) owner = NameAt(pieces, i + 1, table.database);
      if (piece.IsAny({"CASCADE", "SET"}) && pieces[i - 1].IsAny({"DELETE", "UPDATE"}))
        changes_other_columns |=
            keeps_column || (piece.Is("CASCADE") && pieces[i - 1].Is("DELETE"));
      clause += piece.spelling;
    }
  }
  return sql.append(clause).append(copied, statement.sql.data() + statement.sql.size());
}

std::map<std::string, std::string> SessionOf(const client::Entry& entry) {
  std::map<std::string, std::string> session;
  for (const auto& [key, value] : entry.Props()) {
    if (key.starts_with(exact::kSessionPrefix))
      session.emplace(key.substr(exact::kSessionPrefix.size()), value);
  }
  if (RoleOf(entry) == SnapshotRole::kLoaded) {  // The settings under which the text was read.
    session.insert({{"time_zone", "+00:00"},
                    {"explicit_defaults_for_timestamp", "1"},
                    {"sql_mode", "33554432" /* ALLOW_INVALID_DATES */},
                    {"version", "999999" /* For all its versioned comments. */}});
  }
  if (const auto offset = entry.Prop(exact::kUtcOffset)) session["time_zone"] = *offset;
  // The source has checked the rows, and a parent may be missing or out of date here.
  session["foreign_key_checks"] = "0";
  return session;
}

std::string TextOf(const client::Entry& entry, const DdlPlan& plan, const tsdb::Statement& source) {
  const auto charset = [&plan](const std::string& variable) {
    return tsdb::CharsetOfCollation(NumberOrZero<uint32_t>(plan.Variable(variable)));
  };
  const tsdb::Charset* client = charset("character_set_client");
  const tsdb::Charset* connection = charset("collation_connection");
  const std::optional<std::string> bytes = FromHex(entry.Prop(exact::kClientBytes).value_or(""));
  if (!bytes || bytes->empty() || client == nullptr || connection == nullptr) return source.sql;
  return WithLiteralBytes(source, *bytes, client->name, connection->name);
}

std::optional<tsdb::TableName> NamesakeOf(const client::Entry& entry, const Mapping& mapping) {
  const std::optional<std::string_view> database = entry.Prop(exact::kNamesakeDatabase);
  if (!database) return std::nullopt;
  return mapping.Table(
      {std::string(*database), std::string(entry.Prop(exact::kNamesakeTable).value_or(""))});
}

}  // namespace

std::string DdlPlan::Variable(const std::string& name) const {
  const auto found = session.find(name);
  return found == session.end() ? "" : found->second;
}

std::string MappedColumnIn(const std::vector<Piece>& pieces, const tsdb::TableName& table,
                           const Mapping& mapping) {
  for (const Piece& piece : pieces) {
    if (piece.is_name() && mapping.Column(table, piece.token.text) != piece.token.text)
      return piece.token.text;
  }
  return "";
}

DdlPlan PlanDdl(const client::Entry& entry, const Mapping& mapping) {
  DdlPlan plan{.session = SessionOf(entry),
               .role = RoleOf(entry),
               .local_times = std::string(entry.Prop(exact::kLocalTimes).value_or("")),
               .self_updating = std::string(entry.Prop(exact::kSelfUpdating).value_or("")),
               .namesake = NamesakeOf(entry, mapping)};
  const Renamer renamer(mapping, plan.Variable("lower_case_table_names") == "1");
  tsdb::Statement source{.sql = std::string(entry.sql),
                         .database = std::string(entry.default_database),
                         .sql_mode = NumberOrZero(plan.Variable("sql_mode")),
                         .server_version = NumberOrZero<uint32_t>(plan.Variable("version"))};
  plan.statement = source;
  plan.statement.database = renamer.Database(source.database);
  tsdb::StatementSummary summary;
  try {
    source.sql =
        plan.role == SnapshotRole::kLoaded
            ? WithMappedColumns(source, {source.database, std::string(entry.table)}, mapping)
            : TextOf(entry, plan, source);
    summary = tsdb::Summarize(source);
    DdlEdits edits(source);
    plan.may_only_move_rows = MayOnlyMoveRows(edits.pieces());
    RemoveStartTransaction(edits);
    Rename(edits, source.database, summary, renamer);
    plan.statement.sql = edits.Text();
    for (tsdb::TableName& table : summary.tables) {
      table = renamer.Fold(table);
      const std::string column = MappedColumnIn(edits.pieces(), table, mapping);
      if (!column.empty() && plan.obstacle.empty() && plan.role != SnapshotRole::kLoaded)
        plan.obstacle = "it names the mapped column " + column;
    }
  } catch (const Error& error) {
    plan.obstacle = error.what();
    plan.is_readable = false;
  }
  plan.summary = tsdb::Summarize(plan.statement);
  if (plan.is_readable &&
      (plan.summary.database != renamer.Database(summary.database) ||
       !std::ranges::equal(plan.summary.tables, summary.tables, {}, {},
                           [&](const tsdb::TableName& name) { return mapping.Table(name); }))) {
    plan.obstacle = "its names could not be mapped";
  }
  return plan;
}

}  // namespace millrace::apply
