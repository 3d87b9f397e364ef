#include "tsdb/write_parser.h"

#include "base/error.h"
#include "base/text.h"
#include "tsdb/table_parser.h"

namespace millrace::tsdb {
namespace {

constexpr size_t kMaxJoinedTables = 256;  // MySQL joins at most 61.

struct Reference {
  TableName table;
  std::string alias;  // The table's own name if it has no other.
  bool written = false;
};

bool AtEndOfTables(Tokens& in) {
  return in.AtEnd() || in.IsAny({"SET", "WHERE", "ORDER", "LIMIT"});
}

Reference ParseReference(Tokens& in) {
  Reference reference{in.Table()};
  reference.alias = reference.table.table;
  if (in.Accept("PARTITION")) in.SkipBrackets();
  in.Accept("AS");
  if (in.IsName() && !AtEndOfTables(in) &&
      !in.IsAny({"JOIN", "STRAIGHT_JOIN", "INNER", "CROSS", "LEFT", "RIGHT", "NATURAL", "ON",
                 "USING", "USE", "IGNORE", "FORCE"})) {
    reference.alias = in.Name();
  }
  return reference;
}

std::vector<Reference> ParseReferences(Tokens& in) {
  std::vector<Reference> references;
  do {
    while (!in.IsAny({"( SELECT", "( WITH", "( VALUES", "( TABLE"}) && in.Accept("(")) {
    }
    if (!in.IsAny({"(", "LATERAL", "JSON_TABLE"})) references.push_back(ParseReference(in));
    if (references.size() > kMaxJoinedTables) in.Reject();
    while (!AtEndOfTables(in) && !in.IsAny({",", "JOIN", "STRAIGHT_JOIN"})) {
      if (!in.AcceptAny({"FOR JOIN", "FOR ORDER BY"}))
        in.SkipOne();  // Those belong to index hints.
    }
  } while (in.AcceptAny({",", "JOIN", "STRAIGHT_JOIN"}));
  return references;
}

// Reads a dotted name. Returns the part that may be an alias, which has `parts_after` after it.
std::string ParseQualifier(Tokens& in, size_t parts_after) {
  std::vector<std::string> parts = {in.Name()};
  while (!in.Accept(". *") && in.Accept(".")) parts.push_back(in.Name());
  return parts.size() > parts_after ? parts[parts.size() - 1 - parts_after] : "";
}

void MarkWritten(const std::string& alias, std::vector<Reference>& references) {
  bool found = false;
  for (Reference& reference : references) {
    if (alias.empty() || EqualsIgnoringCase(reference.alias, alias)) {
      reference.written = found = true;
    }
  }
  if (!found) Fail(ErrorKind::kInvalid, "it writes a table that it does not list");
}

std::vector<TableName> Written(const std::vector<Reference>& references) {
  std::vector<TableName> tables;
  for (const Reference& reference : references) {
    if (reference.written) tables.push_back(reference.table);
  }
  return tables;
}

std::vector<TableName> ParseUpdate(Tokens& in) {
  std::vector<Reference> references = ParseReferences(in);
  in.Expect("SET");
  if (references.size() == 1) return {references[0].table};
  do {
    MarkWritten(ParseQualifier(in, 1), references);
    while (!AtEndOfTables(in) && !in.Is(",")) in.SkipOne();
  } while (in.Accept(","));
  return Written(references);
}

std::vector<TableName> ParseDelete(Tokens& in) {
  const bool from_first = in.Accept("FROM");
  if (from_first && !in.IsAny({",", "USING", ". *"}, in.Is(".", 1) && in.IsName(2) ? 3 : 1)) {
    return {in.Table()};
  }
  std::vector<std::string> aliases;
  do {
    aliases.push_back(ParseQualifier(in, 0));
  } while (in.Accept(","));
  in.Expect(from_first ? "USING" : "FROM");
  std::vector<Reference> references = ParseReferences(in);
  for (const std::string& alias : aliases) MarkWritten(alias, references);
  return Written(references);
}

void SkipModifiers(Tokens& in) {
  while (in.AcceptAny({"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO"})) {
  }
}

}  // namespace

bool AtWrite(Tokens& in) {
  return in.IsAny({"INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD DATA", "LOAD XML", "WITH",
                   "SELECT", "DO", "CALL"});
}

StatementSummary ParseWrite(Tokens& in) {
  if (in.AcceptAny({"INSERT", "REPLACE"})) {
    SkipModifiers(in);
    return {StatementKind::kInsert, {in.Table()}};
  }
  if (in.Accept("LOAD")) {
    while (!in.Accept("INTO TABLE")) in.Take();
    return {StatementKind::kInsert, {in.Table()}};
  }
  if (in.Accept("WITH")) {
    while (!in.IsAny({"UPDATE", "DELETE", "SELECT"})) in.SkipOne();
  }
  if (in.Accept("UPDATE")) {
    SkipModifiers(in);
    return {StatementKind::kUpdate, ParseUpdate(in)};
  }
  if (in.Accept("DELETE")) {
    SkipModifiers(in);
    return {StatementKind::kDelete, ParseDelete(in)};
  }
  return {StatementKind::kOtherWrite};
}

bool WritesAlone(const Statement& statement, const TableName& table) try {
  Tokens in(statement);
  SkipStatementSettings(in);
  const bool inserts = in.AcceptAny({"INSERT", "REPLACE"});
  const bool deletes = !inserts && in.Accept("DELETE");
  if (!inserts && !deletes) in.Expect("UPDATE");
  SkipModifiers(in);
  if (deletes) in.Expect("FROM");
  if (in.Table() != table || !(inserts || AtEndOfTables(in))) return false;
  while (!in.AtEnd()) {
    if (in.Accept(".") && in.Is("(", 1)) return false;
    // A bracket may follow these without calling a stored function.
    if (in.AcceptAny({"VALUES", "IN", "AND", "OR", "WHERE", "NOW", "UNIX_TIMESTAMP",
                      "CURRENT_TIMESTAMP", "UTC_TIMESTAMP"})) {
      continue;
    }
    if (in.IsAny({"SELECT", "TABLE", "NEXT", "NEXTVAL", ";"}) || (in.IsName() && in.Is("(", 1))) {
      return false;
    }
    in.Take();
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace millrace::tsdb
