#include "tsdb/table_parser.h"

#include "proto/error.h"
#include "proto/text.h"
#include "tsdb/column_parser.h"

namespace millrace::tsdb {
namespace {

using enum StatementKind;

// The class that Canal gives a clause; it passes over some.
using ClauseKind = std::optional<StatementKind>;

void SetSubject(StatementKind kind, Tokens& in, ParsedStatement& out) {
  out.table = in.Table();
  out.summary.kind = kind;
  out.summary.tables = {out.table};
}

bool IsPrimary(std::string_view index_name) { return EqualsIgnoringCase(index_name, "PRIMARY"); }

bool AcceptIndexType(Tokens& in) {
  if (!in.IsAny({"USING", "TYPE"}) || !in.IsAny({"BTREE", "HASH", "RTREE"}, 1)) return false;
  in.Take();
  in.Take();
  return true;
}

// Key parts and index options. Returns the columns among the parts.
std::vector<std::string> ParseKeyParts(Tokens& in) {
  std::vector<std::string> columns;
  in.Expect("(");
  do {
    if (!in.Is("(")) columns.push_back(in.Name());
    if (in.Is("(")) in.SkipBrackets();  // A prefix length or an expression.
    in.AcceptAny({"ASC", "DESC"});
  } while (in.Accept(","));
  in.Expect(")");
  for (;;) {
    if (in.AcceptAny({"KEY_BLOCK_SIZE", "COMMENT", "WITH PARSER", "ENGINE_ATTRIBUTE",
                      "SECONDARY_ENGINE_ATTRIBUTE"})) {
      in.Accept("=");
      in.Value();
    } else if (!in.AcceptAny({"VISIBLE", "INVISIBLE"}) && !AcceptIndexType(in)) {
      return columns;
    }
  }
}

std::vector<std::string> ParseKey(Tokens& in) {
  if (!AcceptIndexType(in) && !in.Is("(")) {
    ParseColumnName(in);
    AcceptIndexType(in);
  }
  return ParseKeyParts(in);
}

bool AtConstraint(Tokens& in) {
  return in.IsAny({"CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "KEY", "INDEX",
                   "FULLTEXT", "SPATIAL"});
}

ClauseKind ParseConstraint(Tokens& in, TableChange& change) {
  if (in.Accept("CONSTRAINT") && !AtConstraint(in)) ParseColumnName(in);
  if (in.Accept("CHECK")) {
    in.SkipBrackets();
    in.AcceptAny({"ENFORCED", "NOT ENFORCED"});
    return std::nullopt;
  }
  if (in.Accept("FOREIGN KEY")) {
    ParseKey(in);
    in.Expect("REFERENCES");
    SkipReferences(in);
    return std::nullopt;
  }
  if (in.Accept("PRIMARY KEY")) {
    change.primary_key = ParseKey(in);
    return kCreateIndex;
  }
  const bool has_class = in.AcceptAny({"UNIQUE", "FULLTEXT", "SPATIAL"});
  if (!in.AcceptAny({"KEY", "INDEX"}) && !has_class) in.Reject();
  ParseKey(in);
  return kCreateIndex;
}

void ParseElements(Tokens& in, TableChange& change) {
  in.Expect("(");
  do {
    if (AtConstraint(in)) {
      ParseConstraint(in, change);
    } else {
      change.columns.push_back({ParseColumn(in)});
    }
  } while (in.Accept(","));
  in.Expect(")");
}

// For a name that it does not have, a server may use its default engine instead.
Engine EngineNamed(const std::string& name) {
  const std::string lower = ToLower(name);
  if (lower == "innodb") return Engine::kInnoDb;
  return lower == "myisam" || lower == "memory" ? Engine::kOther : Engine::kUnknown;
}

bool AcceptTableOption(Tokens& in, ParsedStatement& out) {
  if (AcceptCharsetOption(in, out.change.charsets)) return true;
  if (in.Accept("START TRANSACTION")) {
    out.starts_transaction = true;
    return true;
  }
  if (in.Accept("UNION")) {
    in.Accept("=");
    in.SkipBrackets();
    return true;
  }
  if (in.AcceptAny({"ENGINE =", "ENGINE"})) {
    out.change.engine = EngineNamed(in.Value());
    return true;
  }
  if (!in.AcceptAny({"AUTO_INCREMENT",     "COMMENT",
                     "ROW_FORMAT",         "AUTOEXTEND_SIZE",
                     "AVG_ROW_LENGTH",     "CHECKSUM",
                     "TABLE_CHECKSUM",     "COMPRESSION",
                     "CONNECTION",         "DATA DIRECTORY",
                     "INDEX DIRECTORY",    "DELAY_KEY_WRITE",
                     "ENCRYPTION",         "ENGINE_ATTRIBUTE",
                     "INSERT_METHOD",      "KEY_BLOCK_SIZE",
                     "MAX_ROWS",           "MIN_ROWS",
                     "PACK_KEYS",          "PASSWORD",
                     "SECONDARY_ENGINE",   "SECONDARY_ENGINE_ATTRIBUTE",
                     "STATS_AUTO_RECALC",  "STATS_PERSISTENT",
                     "STATS_SAMPLE_PAGES", "STORAGE",
                     "TABLESPACE"})) {
    return false;
  }
  in.Accept("=");
  in.Value();
  return true;
}

void SkipPartitionMethod(Tokens& in, std::string_view count_keyword) {
  in.Accept("LINEAR");
  in.ExpectAny({"HASH", "KEY", "RANGE", "LIST"});
  in.AcceptAny({"COLUMNS", "FIELDS"});
  if (in.Accept("ALGORITHM =")) in.Value();
  in.SkipBrackets();
  if (in.Accept(count_keyword)) in.Value();
}

bool AcceptPartitioning(Tokens& in) {
  if (!in.Accept("PARTITION BY")) return false;
  SkipPartitionMethod(in, "PARTITIONS");
  if (in.Accept("SUBPARTITION BY")) SkipPartitionMethod(in, "SUBPARTITIONS");
  if (in.Is("( PARTITION")) in.SkipBrackets();
  return true;
}

bool AtQuery(Tokens& in) {
  return in.IsAny({"SELECT", "WITH", "TABLE", "VALUES", "AS", "IGNORE", "REPLACE", "( (",
                   "( SELECT", "( WITH", "( TABLE", "( VALUES"});
}

void SkipNames(Tokens& in) {
  do {
    in.Name();
  } while (in.Accept(","));
}

bool AcceptPartitionUpkeep(Tokens& in, ParsedStatement& out) {
  if (!in.Is("PARTITION", 1)) return false;
  if (in.Accept("EXCHANGE PARTITION")) {
    in.Name();
    in.Expect("WITH TABLE");
    out.summary.tables.push_back(in.Table());
    in.AcceptAny({"WITH VALIDATION", "WITHOUT VALIDATION"});
    return true;
  }
  const bool adds = in.Is("ADD");
  const bool coalesces = in.Is("COALESCE");
  out.only_inspects = in.IsAny({"ANALYZE", "CHECK", "OPTIMIZE", "REPAIR"});
  if (!in.AcceptAny({"ADD", "DROP", "DISCARD", "IMPORT", "TRUNCATE", "COALESCE", "REORGANIZE",
                     "ANALYZE", "CHECK", "OPTIMIZE", "REBUILD", "REPAIR", "SECONDARY_LOAD",
                     "SECONDARY_UNLOAD"})) {
    return false;
  }
  in.Take();
  if (coalesces || (adds && in.Accept("PARTITIONS"))) {
    in.Value();
  } else if (in.IsName()) {
    SkipNames(in);
  }
  if (in.Accept("INTO") || in.Is("(")) in.SkipBrackets();
  while (in.AcceptAny(
      {"TABLESPACE", "QUICK", "FAST", "MEDIUM", "EXTENDED", "CHANGED", "USE_FRM", "FOR UPGRADE"})) {
  }
  in.ExpectEnd();
  return true;
}

bool AcceptAlgorithmOrLock(Tokens& in) {
  if (!in.AcceptAny({"ALGORITHM", "LOCK"})) return false;
  in.Accept("=");
  in.Name();
  return true;
}

void ParsePlacedColumn(Tokens& in, std::string old_name, TableChange& change) {
  ColumnClause clause{ParseColumn(in), std::move(old_name)};
  clause.first = in.Accept("FIRST");
  if (!clause.first && in.Accept("AFTER")) clause.after = in.Name();
  change.columns.push_back(std::move(clause));
}

ClauseKind ParseAdd(Tokens& in, TableChange& change) {
  if (AtConstraint(in)) return ParseConstraint(in, change);
  in.Accept("COLUMN");
  if (in.Is("(")) {
    ParseElements(in, change);
  } else {
    ParsePlacedColumn(in, "", change);
  }
  return kAlterTable;
}

ClauseKind ParseDrop(Tokens& in, TableChange& change) {
  if (in.AcceptAny({"INDEX", "KEY", "CONSTRAINT"})) {
    if (!IsPrimary(ParseColumnName(in))) return kDropIndex;
    change.drops_primary_key = true;
  } else if (in.Accept("FOREIGN KEY")) {
    ParseColumnName(in);
    return kDropIndex;
  } else if (in.Accept("PRIMARY KEY")) {
    change.drops_primary_key = true;
  } else if (in.Accept("CHECK")) {
    in.Name();
  } else {
    in.Accept("COLUMN");
    change.dropped_columns.push_back(ParseColumnName(in));
    in.AcceptAny({"RESTRICT", "CASCADE"});
  }
  return kAlterTable;
}

void ParseAlter(Tokens& in, TableChange& change) {
  if (in.AcceptAny({"INDEX", "CHECK", "CONSTRAINT"})) {
    in.Name();
    in.ExpectAny({"VISIBLE", "INVISIBLE", "ENFORCED", "NOT ENFORCED"});
    return;
  }
  in.Accept("COLUMN");
  ColumnSetting& setting = change.settings.emplace_back();
  setting.name = ParseColumnName(in);
  if (in.Accept("SET DEFAULT")) {
    SkipDefault(in);
  } else if (!in.Accept("DROP DEFAULT")) {
    setting.invisible = in.Is("SET INVISIBLE");
    in.ExpectAny({"SET VISIBLE", "SET INVISIBLE"});
  }
}

ClauseKind ParseRename(Tokens& in, ParsedStatement& out) {
  const bool of_column = in.Accept("COLUMN");
  if (of_column || in.AcceptAny({"INDEX", "KEY"})) {
    std::string old_name = ParseColumnName(in);
    in.Expect("TO");
    std::string new_name = ParseColumnName(in);
    if (of_column) out.change.renamed_columns.emplace_back(old_name, new_name);
    return kAlterTable;
  }
  in.AcceptAny({"TO", "AS", "="});
  out.renames = {{out.table, in.Table()}};  // Of several, the last one counts.
  return kRenameTable;
}

void ParseConvert(Tokens& in, TableChange& change) {
  if (!AcceptCharsetKeyword(in)) in.Reject();
  // DEFAULT would be the session's collation_database, which the binlog does not always hold.
  change.charsets.insert(ParseCharset(in));
  if (in.Accept("COLLATE") && !in.Accept("DEFAULT")) ParseCollation(in);
  change.converts = true;
}

ClauseKind ParseAlterClause(Tokens& in, ParsedStatement& out) {
  TableChange& change = out.change;
  if (AcceptPartitionUpkeep(in, out) || AcceptAlgorithmOrLock(in)) return kAlterTable;
  if (in.Accept("ADD")) return ParseAdd(in, change);
  if (in.Accept("DROP")) return ParseDrop(in, change);
  if (in.Accept("RENAME")) return ParseRename(in, out);
  if (in.AcceptAny({"CHANGE COLUMN", "CHANGE"})) {
    ParsePlacedColumn(in, ParseColumnName(in), change);
  } else if (in.AcceptAny({"MODIFY COLUMN", "MODIFY"})) {
    ParsePlacedColumn(in, "", change);
    change.columns.back().old_name = change.columns.back().definition.column.name;
  } else if (in.Accept("ALTER")) {
    ParseAlter(in, change);
  } else if (in.Accept("CONVERT TO")) {
    ParseConvert(in, change);
  } else if (in.Accept("ORDER BY")) {
    do {
      if (AtConstraint(in) || in.IsAny({"ADD", "DROP", "RENAME"})) in.Reject();
      ParseColumnName(in);
      in.AcceptAny({"ASC", "DESC"});
    } while (in.Accept(","));
  } else {
    in.ExpectAny({"FORCE", "ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION",
                  "DISCARD TABLESPACE", "IMPORT TABLESPACE", "UPGRADE PARTITIONING",
                  "SECONDARY_LOAD", "SECONDARY_UNLOAD"});
  }
  return kAlterTable;
}

}  // namespace

bool AcceptCharsetOption(Tokens& in, Charsets& charsets) {
  if (in.Is("DEFAULT") && in.IsAny({"CHARSET", "CHARACTER", "CHAR", "COLLATE"}, 1)) in.Take();
  const bool collates = in.Accept("COLLATE");
  if (!collates && !AcceptCharsetKeyword(in)) return false;
  in.Accept("=");
  if (in.Accept("DEFAULT")) {
    charsets.emplace();
  } else {
    charsets.insert(collates ? ParseCollation(in) : ParseCharset(in));
  }
  return true;
}

void ParseCreateTable(Tokens& in, ParsedStatement& out) {
  out.if_not_exists = in.Accept("IF NOT EXISTS");
  SetSubject(kCreateTable, in, out);
  const bool bracketed = in.Accept("( LIKE");
  if (bracketed || in.Accept("LIKE")) {
    out.like = in.Table();
    if (bracketed) in.Expect(")");
    return;
  }
  if (in.Is("(") && !AtQuery(in)) ParseElements(in, out.change);
  while (AcceptTableOption(in, out)) in.Accept(",");
  out.change.partitioned = AcceptPartitioning(in);
  if (AtQuery(in)) {
    out.summary.fills_table = true;
    Fail(ErrorKind::kInvalid, "its columns come from a query");
  }
}

void ParseAlterTable(Tokens& in, ParsedStatement& out) {
  SetSubject(kAlterTable, in, out);
  ClauseKind kind;
  if (!in.AtEnd() && !in.IsAny({"PARTITION BY", "REMOVE PARTITIONING"})) {
    do {
      if (AcceptTableOption(in, out)) {
        while (AcceptTableOption(in, out)) {
        }
        kind = kAlterTable;  // Canal puts options before all other clauses.
      } else if (const ClauseKind clause = ParseAlterClause(in, out); !kind) {
        kind = clause;
      }
    } while (in.Accept(","));
  }
  if (AcceptPartitioning(in)) {
    out.change.partitioned = true;
  } else if (in.Accept("REMOVE PARTITIONING")) {
    out.change.partitioned = false;
  }

  out.summary.kind = kind.value_or(kAlterTable);
  if (!out.renames.empty()) {
    auto& tables = out.summary.tables;
    tables.insert(kind == kRenameTable ? tables.begin() : tables.end(), out.renames[0].second);
  }
}

void ParseCreateIndex(Tokens& in, ParsedStatement& out) {
  in.Name();
  AcceptIndexType(in);
  in.Expect("ON");
  SetSubject(kCreateIndex, in, out);
  ParseKeyParts(in);
  while (AcceptAlgorithmOrLock(in)) {
  }
}

void ParseDropIndex(Tokens& in, ParsedStatement& out) {
  out.change.drops_primary_key = IsPrimary(in.Name());
  in.Expect("ON");
  SetSubject(kDropIndex, in, out);
  while (AcceptAlgorithmOrLock(in)) {
  }
}

}  // namespace millrace::tsdb
