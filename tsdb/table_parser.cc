#include "tsdb/table_parser.h"

#include "base/error.h"
#include "base/text.h"
#include "tsdb/charset.h"
#include "tsdb/column_parser.h"
#include "tsdb/fold_case.h"

namespace millrace::tsdb {
namespace {

using enum StatementKind;

// The kind that Canal gives an ALTER for this clause; nothing for a clause that Canal ignores.
using ClauseKind = std::optional<StatementKind>;

void SetSubject(StatementKind kind, Tokens& in, ParsedStatement& out) {
  out.table = in.Table();
  out.summary.kind = kind;
  out.summary.tables = {out.table};
}

bool IsPrimary(std::string_view index_name) { return EqualsIgnoringCase(index_name, "PRIMARY"); }

struct Key {
  std::vector<std::string> columns;
  std::string period;  // Its part WITHOUT OVERLAPS.
  bool uses_hash = false;
  bool if_not_exists = false;
};

bool AcceptIndexType(Tokens& in, Key& key) {
  if (!in.IsAny({"USING", "TYPE"}) || !in.IsAny({"BTREE", "HASH", "RTREE"}, 1)) return false;
  key.uses_hash |= in.Is("HASH", 1);
  in.Take();
  in.Take();
  return true;
}

bool AcceptIndexOption(Tokens& in, Key& key) {
  return in.AcceptOption({"KEY_BLOCK_SIZE", "COMMENT", "WITH PARSER", "ENGINE_ATTRIBUTE",
                          "SECONDARY_ENGINE_ATTRIBUTE"}) ||
         in.AcceptAny({"VISIBLE", "INVISIBLE", "IGNORED", "NOT IGNORED"}) ||
         AcceptIndexType(in, key) || AcceptEngineOption(in);
}

// Key parts and index options.
void ParseKeyParts(Tokens& in, Key& key) {
  in.Expect("(");
  do {
    if (in.Is("WITHOUT OVERLAPS", 1)) {
      key.period = in.Name();
    } else if (!in.Is("(")) {
      key.columns.push_back(in.Name());
    }
    if (in.Is("(")) in.SkipBrackets();  // A prefix length or an expression.
    in.AcceptAny({"ASC", "DESC", "WITHOUT OVERLAPS"});
  } while (in.Accept(","));
  in.Expect(")");
  while (AcceptIndexOption(in, key)) {
  }
}

Key ParseKey(Tokens& in) {
  Key key{.if_not_exists = in.Accept("IF NOT EXISTS")};
  if (!AcceptIndexType(in, key) && !in.Is("(")) {
    ParseColumnName(in);
    AcceptIndexType(in, key);
  }
  ParseKeyParts(in, key);
  return key;
}

void CountUniqueKey(const Key& key, TableChange& change) {
  ++(key.uses_hash ? change.hash_keys : change.other_unique_keys);
}

bool AcceptPeriod(Tokens& in, TableChange& change) {
  if (!in.AcceptAny({"PERIOD FOR", "PERIOD IF NOT EXISTS FOR"})) return false;
  const std::string name = FoldCase(in.Name());
  Key period;
  ParseKeyParts(in, period);
  change.periods[name] = std::move(period.columns);
  return true;
}

// Most servers let a column be called "vector". A key differs in that it has a name in brackets.
bool AtVectorKey(Tokens& in) {
  return in.IsAny({"VECTOR KEY", "VECTOR INDEX", "VECTOR IF", "VECTOR ("}) ||
         (in.Is("VECTOR") && in.Is("(", 2) && in.IsName(3));
}

bool AtConstraint(Tokens& in) {
  return in.IsAny({"CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "CHECK", "KEY", "INDEX",
                   "FULLTEXT", "SPATIAL"}) ||
         AtVectorKey(in);
}

ClauseKind ParseConstraint(Tokens& in, TableChange& change) {
  if (in.AcceptAny({"CONSTRAINT IF NOT EXISTS", "CONSTRAINT"}) && !AtConstraint(in)) {
    ParseColumnName(in);
  }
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
    Key key = ParseKey(in);
    if (!change.primary_key.empty()) Fail(ErrorKind::kInvalid, "it names two primary keys");
    change.primary_key = std::move(key.columns);
    change.key_period = std::move(key.period);
    change.key_if_not_exists = key.if_not_exists;
    return kCreateIndex;
  }
  const bool is_unique = in.Is("UNIQUE");
  const bool has_class = in.AcceptAny({"UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR"});
  if (!in.AcceptAny({"KEY", "INDEX"}) && !has_class) in.Reject();
  if (const Key key = ParseKey(in); is_unique) CountUniqueKey(key, change);
  return kCreateIndex;
}

void ParseElements(Tokens& in, TableChange& change, bool if_not_exists = false) {
  in.Expect("(");
  do {
    if (AtConstraint(in)) {
      ParseConstraint(in, change);
    } else if (!AcceptPeriod(in, change)) {
      change.columns.push_back({.definition = ParseColumn(in), .conditional = if_not_exists});
    }
  } while (in.Accept(","));
  in.Expect(")");
}

// Any other name is kUnknown, since a server that lacks the engine may use its default instead.
Engine EngineNamed(const std::string& lower) {
  if (lower == "innodb") return Engine::kInnoDb;
  return lower == "myisam" || lower == "memory" ? Engine::kOther : Engine::kUnknown;
}

// Reads a table option that has no bearing on the model.
bool AcceptIgnoredOption(Tokens& in) {
  return in.AcceptOption({"AUTO_INCREMENT",     "COMMENT",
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
                          "TABLESPACE",         "PAGE_CHECKSUM",
                          "TRANSACTIONAL"});
}

bool AcceptTableOption(Tokens& in, ParsedStatement& out) {
  out.change.has_collate_option |= in.IsAny({"COLLATE", "DEFAULT COLLATE"});
  if (AcceptCharsetOption(in, out.change.charsets)) return true;
  if (in.Accept("START TRANSACTION")) {
    out.starts_transaction = true;
  } else if (in.AcceptAny({"UNION =", "UNION"})) {
    in.SkipBrackets();
  } else if (in.AcceptAny({"ENGINE =", "ENGINE"})) {
    out.change.engine_name = ToLower(in.Value());
    out.change.engine = EngineNamed(out.change.engine_name);
  } else if (in.Accept("WITH SYSTEM VERSIONING")) {
    out.change.versioned = true;
  } else if (in.AcceptAny({"SEQUENCE =", "SEQUENCE"})) {
    out.change.is_sequence = in.Value() == "1";
  } else {
    return AcceptIgnoredOption(in) || AcceptEngineOption(in);
  }
  return true;
}

void SkipPartitionMethod(Tokens& in, std::string_view count_keyword) {
  if (in.Accept("SYSTEM_TIME")) {
    if (in.Accept("INTERVAL")) {
      in.Value();
      in.Name();
    }
    if (in.AcceptAny({"STARTS TIMESTAMP", "STARTS", "LIMIT"})) in.Value();
    in.Accept("AUTO");
  } else {
    in.Accept("LINEAR");
    in.ExpectAny({"HASH", "KEY", "RANGE", "LIST"});
    in.AcceptAny({"COLUMNS", "FIELDS"});
    if (in.Accept("ALGORITHM =")) in.Value();
    in.SkipBrackets();
  }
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

std::vector<std::string> ParseNames(Tokens& in) {
  std::vector<std::string> names;
  do {
    names.push_back(in.Name());
  } while (in.Accept(","));
  return names;
}

StorageChange StorageChangeAt(Tokens& in) {
  if (in.Is("DROP PARTITION")) return StorageChange::kDropsPartitions;
  if (in.Is("TRUNCATE PARTITION")) return StorageChange::kTruncatesPartitions;
  if (in.Is("REORGANIZE PARTITION")) return StorageChange::kReorganizesPartitions;
  return in.IsAny({"DISCARD", "IMPORT"}) ? StorageChange::kReplacesTablespace
                                         : StorageChange::kNone;
}

bool AcceptPartitionMove(Tokens& in, ParsedStatement& out) {
  if (in.Accept("CONVERT PARTITION")) {
    in.Name();
    in.Expect("TO TABLE");
    out.summary.tables.push_back(out.split_off.emplace(in.Table()));
    return true;
  }
  if (!in.Accept("CONVERT TABLE")) return false;
  out.summary.tables.push_back(out.absorbed.emplace(in.Table()));
  in.Expect("TO PARTITION");
  while (!in.AtEnd()) in.Take();
  return true;
}

bool AcceptPartitionUpkeep(Tokens& in, ParsedStatement& out) {
  if (AcceptPartitionMove(in, out)) return true;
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
  in.AcceptAny({"IF EXISTS", "IF NOT EXISTS"});
  if (coalesces || (adds && in.Accept("PARTITIONS"))) {
    in.Value();
  } else if (in.IsName()) {
    out.partitions = ParseNames(in);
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

void ParsePlacedColumn(Tokens& in, std::string old_name, bool conditional, TableChange& change) {
  ColumnClause clause{
      .definition = ParseColumn(in), .old_name = std::move(old_name), .conditional = conditional};
  clause.first = in.Accept("FIRST");
  if (!clause.first && in.Accept("AFTER")) clause.after = in.Name();
  change.columns.push_back(std::move(clause));
}

ClauseKind ParseAdd(Tokens& in, TableChange& change) {
  if (AtConstraint(in)) return ParseConstraint(in, change);
  if (AcceptPeriod(in, change)) return kAlterTable;
  if (in.Accept("SYSTEM VERSIONING")) {
    change.versioned = true;
    return kAlterTable;
  }
  in.Accept("COLUMN");
  const bool if_not_exists = in.Accept("IF NOT EXISTS");
  if (in.Is("(")) {
    ParseElements(in, change, if_not_exists);
  } else {
    ParsePlacedColumn(in, "", if_not_exists, change);
  }
  return kAlterTable;
}

ClauseKind ParseDrop(Tokens& in, TableChange& change) {
  if (in.AcceptAny({"INDEX", "KEY", "CONSTRAINT"})) {
    in.Accept("IF EXISTS");
    if (!IsPrimary(ParseColumnName(in))) return kDropIndex;
    change.drops_primary_key = true;
  } else if (in.AcceptAny({"FOREIGN KEY IF EXISTS", "FOREIGN KEY"})) {
    ParseColumnName(in);
    return kDropIndex;
  } else if (in.Accept("PRIMARY KEY")) {
    change.drops_primary_key = true;
  } else if (in.AcceptAny({"CHECK", "PERIOD FOR", "PERIOD IF EXISTS FOR"})) {
    in.Name();
  } else if (in.Accept("SYSTEM VERSIONING")) {
    change.versioned = false;
  } else {
    in.Accept("COLUMN");
    const bool if_exists = in.Accept("IF EXISTS");
    change.removals.push_back({.name = ParseColumnName(in), .if_exists = if_exists});
    in.AcceptAny({"RESTRICT", "CASCADE"});
  }
  return kAlterTable;
}

void ParseAlter(Tokens& in, TableChange& change) {
  if (in.AcceptAny({"INDEX", "KEY", "CHECK", "CONSTRAINT"})) {
    in.Accept("IF EXISTS");
    in.Name();
    in.ExpectAny({"VISIBLE", "INVISIBLE", "ENFORCED", "NOT ENFORCED", "IGNORED", "NOT IGNORED"});
    return;
  }
  in.Accept("COLUMN");
  ColumnSetting& setting = change.settings.emplace_back();
  setting.if_exists = in.Accept("IF EXISTS");
  setting.name = ParseColumnName(in);
  if (in.Accept("SET DEFAULT")) {
    setting.default_inputs = ParseDefault(in);
  } else if (in.Accept("DROP DEFAULT")) {
    setting.default_inputs.emplace();
  } else {
    setting.invisible = in.Is("SET INVISIBLE");
    in.ExpectAny({"SET VISIBLE", "SET INVISIBLE"});
  }
}

ClauseKind ParseRenameClause(Tokens& in, ParsedStatement& out) {
  const bool of_column = in.Accept("COLUMN");
  if (of_column || in.AcceptAny({"INDEX", "KEY"})) {
    const bool if_exists = in.Accept("IF EXISTS");
    std::string old_name = ParseColumnName(in);
    in.Expect("TO");
    std::string new_name = ParseColumnName(in);
    if (of_column) out.change.removals.push_back({old_name, new_name, if_exists});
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
  if (out.storage == StorageChange::kNone) out.storage = StorageChangeAt(in);
  if (AcceptPartitionUpkeep(in, out) || AcceptAlgorithmOrLock(in)) return kAlterTable;
  if (in.Accept("ADD")) return ParseAdd(in, change);
  if (in.Accept("DROP")) return ParseDrop(in, change);
  if (in.Accept("RENAME")) return ParseRenameClause(in, out);
  if (in.AcceptAny({"CHANGE COLUMN", "CHANGE"})) {
    const bool if_exists = in.Accept("IF EXISTS");
    ParsePlacedColumn(in, ParseColumnName(in), if_exists, change);
  } else if (in.AcceptAny({"MODIFY COLUMN", "MODIFY"})) {
    ParsePlacedColumn(in, "", in.Accept("IF EXISTS"), change);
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

void SkipSequenceOptions(Tokens& in) {
  for (; !in.AtEnd(); in.Take()) {
    if (in.IsAny({"AS", ";"})) in.Reject();  // AS gives the columns another type.
  }
}

}  // namespace

bool AcceptCharsetOption(Tokens& in, Charsets& charsets) {
  if (in.Is("DEFAULT") && in.IsAny({"CHARSET", "CHARACTER", "CHAR", "COLLATE"}, 1)) in.Take();
  const bool collates = in.Accept("COLLATE");
  if (!collates && !AcceptCharsetKeyword(in)) return false;
  in.Accept("=");
  if (!(collates && IsMariaDb(in.statement())) && in.Accept("DEFAULT")) {
    charsets.emplace();
  } else if (std::string name = collates ? ParseCollation(in) : ParseCharset(in); !name.empty()) {
    charsets.insert(std::move(name));
    if (charsets.contains("utf8mb3") || charsets.contains("utf8mb4"))
      charsets.erase(std::string(kEitherUtf8));
  }
  return true;
}

void SkipWait(Tokens& in) {
  if (!in.Accept("NOWAIT") && in.Is("WAIT") && in.Peek(1).kind == TokenKind::kNumber) {
    in.Take();
    in.Take();
  }
}

bool SkipStatementSettings(Tokens& in) {
  bool sets_mode = false;
  while (in.Accept("SET STATEMENT")) {
    for (; !in.Accept("FOR"); in.SkipOne()) {
      sets_mode |= EqualsIgnoringCase(in.Peek().text, "sql_mode");
    }
  }
  return sets_mode;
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
  out.if_exists = in.Accept("IF EXISTS");
  SetSubject(kAlterTable, in, out);
  SkipWait(in);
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

void ParseCreateIndex(Tokens& in, bool is_unique, ParsedStatement& out) {
  Key key;
  in.Accept("IF NOT EXISTS");
  in.Name();
  AcceptIndexType(in, key);
  in.Expect("ON");
  SetSubject(kCreateIndex, in, out);
  ParseKeyParts(in, key);
  if (is_unique) CountUniqueKey(key, out.change);
  SkipWait(in);
  while (AcceptEngineOption(in)) {
  }
  while (AcceptAlgorithmOrLock(in)) {
  }
}

void ParseDropIndex(Tokens& in, ParsedStatement& out) {
  in.Accept("IF EXISTS");
  out.change.drops_primary_key = IsPrimary(in.Name());
  in.Expect("ON");
  SetSubject(kDropIndex, in, out);
  SkipWait(in);
  while (AcceptAlgorithmOrLock(in)) {
  }
}

// A sequence is a table of one row, which is logged each time that its cache of values is refilled.
void ParseCreateSequence(Tokens& in, ParsedStatement& out) {
  out.if_not_exists = in.Accept("IF NOT EXISTS");
  SetSubject(kCreateTable, in, out);
  const Statement shape{
      .sql =
          "(next_not_cached_value bigint(21), minimum_value bigint(21), "
          "maximum_value bigint(21), start_value bigint(21), increment bigint(21), "
          "cache_size bigint(21) unsigned, cycle_option tinyint(1) unsigned, "
          "cycle_count bigint(21))"};
  Tokens columns(shape);
  ParseElements(columns, out.change);
  out.change.is_sequence = true;
  SkipSequenceOptions(in);
}

void ParseAlterSequence(Tokens& in, ParsedStatement& out) {
  out.if_exists = in.Accept("IF EXISTS");
  SetSubject(kAlterTable, in, out);
  SkipSequenceOptions(in);
}

}  // namespace millrace::tsdb
