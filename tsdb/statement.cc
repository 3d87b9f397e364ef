#include "tsdb/statement.h"

#include <set>

#include "base/error.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/sql_mode.h"
#include "tsdb/table_parser.h"
#include "tsdb/tokens.h"
#include "tsdb/write_parser.h"

namespace millrace::tsdb {
namespace {

using enum StatementKind;

bool AtHarmlessStatement(Tokens& in) {
  return in.AtEnd() ||
         in.IsAny({"GRANT", "REVOKE", "RENAME USER", "SET PASSWORD", "SET DEFAULT ROLE", "FLUSH",
                   "ANALYZE", "OPTIMIZE", "REPAIR", "INSTALL", "UNINSTALL", "BEGIN", "COMMIT",
                   "ROLLBACK", "SAVEPOINT", "RELEASE SAVEPOINT", "XA"});
}

// What CREATE, ALTER and DROP may act on without touching a lasting table.
bool AtHarmlessObject(Tokens& in) {
  return in.IsAny({"TEMPORARY", "USER", "ROLE", "PROCEDURE", "FUNCTION", "AGGREGATE FUNCTION",
                   "TRIGGER", "EVENT", "LIBRARY", "SERVER", "TABLESPACE", "UNDO TABLESPACE",
                   "LOGFILE GROUP", "RESOURCE GROUP", "SPATIAL REFERENCE SYSTEM", "INSTANCE",
                   "PACKAGE", "COMPRESSION_DICTIONARY"});
}

// Reads what may stand between CREATE or ALTER and the word for a view or routine.
void SkipObjectOptions(Tokens& in) {
  if (in.Accept("ALGORITHM =")) in.Name();
  if (in.Accept("DEFINER =")) {
    in.Value();
    in.Accept("( )");
    if (in.Accept("@")) {
      do {
        in.Value();
        while (in.Peek().kind == TokenKind::kNumber) in.Take();  // The rest of a bare address.
      } while (in.Accept("."));
    }
  }
  if (in.Accept("SQL SECURITY")) in.Name();
  in.AcceptAny({"JSON RELATIONAL DUALITY", "JSON DUALITY", "MATERIALIZED"});
}

std::vector<TableName> ParseTables(Tokens& in) {
  std::vector<TableName> tables;
  in.Accept("IF EXISTS");
  do {
    tables.push_back(in.Table());
  } while (in.Accept(","));
  SkipWait(in);
  in.AcceptAny({"RESTRICT", "CASCADE"});
  in.ExpectEnd();
  return tables;
}

bool AtDatabaseOption(Tokens& in, size_t ahead) {
  return in.IsAny({"DEFAULT", "CHARSET", "CHARACTER", "CHAR", "COLLATE", "ENCRYPTION", "READ",
                   "COMMENT ="},
                  ahead) ||
         (in.Is("COMMENT", ahead) && in.Peek(ahead + 1).kind == TokenKind::kString);
}

void ParseDatabaseOptions(Tokens& in, ParsedStatement& out) {
  while (!in.AtEnd()) {
    if (AcceptCharsetOption(in, out.database_charsets)) continue;
    // This moves the tables to a database of another name.
    if (in.Is("UPGRADE")) out.summary = {};
    if (!in.AcceptOption({"DEFAULT ENCRYPTION", "ENCRYPTION", "READ ONLY", "COMMENT"})) in.Reject();
  }
}

void ParseCreate(Tokens& in, ParsedStatement& out) {
  out.or_replace = in.Accept("OR REPLACE");
  SkipObjectOptions(in);
  const bool is_unique = in.Is("UNIQUE");
  if (in.Accept("TABLE")) {
    ParseCreateTable(in, out);
    in.ExpectEnd();
  } else if (in.AcceptAny(
                 {"INDEX", "UNIQUE INDEX", "FULLTEXT INDEX", "SPATIAL INDEX", "VECTOR INDEX"})) {
    ParseCreateIndex(in, is_unique, out);
    in.ExpectEnd();
  } else if (in.Accept("SEQUENCE")) {
    ParseCreateSequence(in, out);
  } else if (in.AcceptAny({"DATABASE", "SCHEMA"})) {
    out.if_not_exists = in.Accept("IF NOT EXISTS");
    out.summary = {
        .kind = kCreateDatabase, .database = in.Name(), .replaces_database = out.or_replace};
    ParseDatabaseOptions(in, out);
  } else if (in.Accept("VIEW")) {
    in.Accept("IF NOT EXISTS");
    out.views = {in.Table()};
    out.summary = {.kind = kHarmless, .names_view = true};
  } else {
    if (!AtHarmlessObject(in)) in.Reject();
    out.summary.kind = kHarmless;
  }
}

void ParseAlter(Tokens& in, ParsedStatement& out) {
  SkipObjectOptions(in);
  for (; in.IsAny({"ONLINE", "IGNORE"}); in.Take()) out.ignores_errors |= in.Is("IGNORE");
  if (in.Accept("TABLE")) {
    ParseAlterTable(in, out);
    in.ExpectEnd();
  } else if (in.Accept("SEQUENCE")) {
    ParseAlterSequence(in, out);
  } else if (in.AcceptAny({"DATABASE", "SCHEMA"})) {
    // The name may be left out, and a database may be called "charset" or "encryption".
    const bool named = !AtDatabaseOption(in, 0) ||
                       (in.IsAny({"CHARSET", "ENCRYPTION"}) && AtDatabaseOption(in, 1));
    out.summary = {.kind = kAlterDatabase, .database = named ? in.Name() : in.statement().database};
    ParseDatabaseOptions(in, out);
  } else {
    if (!in.Is("VIEW") && !AtHarmlessObject(in)) in.Reject();
    out.summary.kind = kHarmless;
  }
}

void ParseDrop(Tokens& in, ParsedStatement& out) {
  out.drops_sequences = in.Is("SEQUENCE");
  if (in.AcceptAny({"TABLE", "TABLES", "SEQUENCE"})) {
    out.summary = {kDropTable, ParseTables(in)};
  } else if (in.Accept("INDEX")) {
    ParseDropIndex(in, out);
    in.ExpectEnd();
  } else if (in.AcceptAny({"DATABASE", "SCHEMA"})) {
    in.Accept("IF EXISTS");
    const std::string name = in.Name();
    in.ExpectEnd();
    out.summary = {.kind = kDropDatabase, .database = name};
  } else if (in.Accept("VIEW")) {
    out.views = ParseTables(in);
    out.drops_views = true;
    out.summary = {.kind = kHarmless, .names_view = true};
  } else {
    if (!AtHarmlessObject(in)) in.Reject();
    out.summary.kind = kHarmless;
  }
}

void ParseRename(Tokens& in, ParsedStatement& out) {
  std::vector<TableName> tables;
  out.if_exists = in.Accept("IF EXISTS");
  do {
    const TableName from = in.Table();
    SkipWait(in);
    in.Expect("TO");
    const TableName to = in.Table();
    out.renames.emplace_back(from, to);
    tables.insert(tables.end(), {to, from});
  } while (in.Accept(","));
  in.ExpectEnd();
  out.summary = {kRenameTable, std::move(tables)};
}

// The kind stays kUnknown until the statement's tables are known. A parse error after that affects
// only those tables, and one before it affects every table that the text mentions.
void ParseInto(Tokens& in, ParsedStatement& out) {
  if (AtHarmlessStatement(in)) {
    out.summary.kind = kHarmless;
  } else if (AtWrite(in)) {
    out.summary.kind = kOtherWrite;
    out.summary = ParseWrite(in);
  } else if (in.Accept("CREATE")) {
    ParseCreate(in, out);
  } else if (in.Accept("ALTER")) {
    ParseAlter(in, out);
  } else if (in.Accept("DROP")) {
    ParseDrop(in, out);
  } else if (in.AcceptAny({"RENAME TABLE", "RENAME TABLES"})) {
    ParseRename(in, out);
  } else {
    in.ExpectAny({"TRUNCATE TABLE", "TRUNCATE"});
    out.summary = {kTruncateTable, ParseTables(in)};
  }
}

// The names can be read under any mode, but the types cannot.
void RequireKnownMode(const Statement& statement, bool sets_mode, const TableChange& change) {
  if (change.columns.empty() || change.is_sequence) return;
  // The server parses under the session's sql_mode, but logs the one that SET STATEMENT gives.
  if (sets_mode) Fail(ErrorKind::kInvalid, "SET STATEMENT hides the sql_mode that it was read in");
  if (IsMariaDb(statement) && (statement.sql_mode & sql_mode::kOracle) != 0) {
    Fail(ErrorKind::kInvalid, "the types of sql_mode=ORACLE are not followed");
  }
}

// Whether the unread rest holds a second statement, which could be about any table.
bool RestHasStatement(Tokens& in, StatementSummary& summary) {
  try {
    for (; !in.AtEnd(); in.Take()) {
      if (in.Is(";")) return true;
      summary.fills_table |= summary.kind == kCreateTable && in.Is("SELECT");
    }
    return false;
  } catch (const Error&) {
    return true;  // Not even the quotes are as the server saw them.
  }
}

}  // namespace

ParsedStatement Parse(const Statement& statement) {
  ParsedStatement parsed;
  Tokens in(statement);
  try {
    const bool sets_mode = SkipStatementSettings(in);
    ParseInto(in, parsed);
    RequireKnownMode(statement, sets_mode, parsed.change);
  } catch (const Error& error) {
    parsed.problem = error.what();
    if (parsed.summary.shapes_schema() && RestHasStatement(in, parsed.summary)) parsed.summary = {};
  }
  std::set<TableName> seen;
  const auto is_repeat = [&seen](const TableName& name) { return !seen.insert(name).second; };
  std::erase_if(parsed.summary.tables, is_repeat);
  return parsed;
}

bool StatementSummary::writes_rows() const {
  return kind == kInsert || kind == kUpdate || kind == kDelete || kind == kOtherWrite;
}

bool StatementSummary::shapes_schema() const {
  return kind == kHarmless ? names_view : kind != kTruncateTable && !writes_rows();
}

StatementSummary Summarize(const Statement& statement) { return Parse(statement).summary; }

}  // namespace millrace::tsdb
