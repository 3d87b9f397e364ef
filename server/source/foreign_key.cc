#include "server/source/foreign_key.h"

#include <utility>

#include "base/text.h"
#include "tsdb/tokens.h"

namespace millrace::source {
namespace {

using Action = ForeignKey::Action;

// Reads the column names in the next brackets, without prefix lengths and expressions.
std::vector<std::string> ColumnList(tsdb::Tokens& in) {
  while (!in.AtEnd() && !in.Is("(")) in.Take();
  in.Expect("(");
  std::vector<std::string> names;
  do {
    if (in.IsName()) names.push_back(in.Name());
    while (!in.AtEnd() && !in.IsAny({",", ")"})) in.SkipOne();
  } while (in.Accept(","));
  in.Expect(")");
  return names;
}

Action ActionAt(tsdb::Tokens& in) {
  if (in.Accept("CASCADE")) return Action::kCascade;
  if (in.Accept("SET NULL")) return Action::kSetNull;
  in.ExpectAny({"RESTRICT", "NO ACTION", "SET DEFAULT"});
  return Action::kRestrict;
}

// A parent that is named without a database is in the child's.
void ParseParent(tsdb::Tokens& in, ForeignKey& key) {
  key.parent = {key.child.database, in.Name()};
  if (in.Accept(".")) key.parent = {key.parent.table, in.Name()};
  if (in.Is("(")) key.parent_columns = ColumnList(in);
  in.AcceptAny({"MATCH FULL", "MATCH PARTIAL", "MATCH SIMPLE"});
  while (in.IsAny({"ON DELETE", "ON UPDATE"})) {
    Action& action = in.Is("ON DELETE") ? key.on_delete : key.on_update;
    in.ExpectAny({"ON DELETE", "ON UPDATE"});
    action = ActionAt(in);
  }
}

}  // namespace

KeyClauses KeyClauses::Of(const tsdb::Statement& statement, const tsdb::TableName& table) {
  KeyClauses clauses;
  std::vector<std::string> columns;  // Stays empty for a REFERENCES in a column's definition.
  for (tsdb::Tokens in(statement); !in.AtEnd();) {
    if (in.AcceptAny({"DROP FOREIGN KEY", "DROP CONSTRAINT"})) {
      clauses.drops_constraint = true;
    } else if (in.Accept("FOREIGN KEY")) {
      columns = ColumnList(in);
    } else if (in.Accept("REFERENCES")) {
      ForeignKey key{.child = table, .child_columns = std::exchange(columns, {})};
      ParseParent(in, key);
      clauses.foreign_keys.push_back(std::move(key));
    } else if (in.AcceptAny({"CHANGE COLUMN", "CHANGE", "RENAME COLUMN"})) {
      in.Accept("IF EXISTS");
      const std::string old = in.Name();
      in.Accept("TO");
      if (const std::string name = in.Name(); !EqualsIgnoringCase(name, old))
        clauses.renamed_columns.insert(clauses.renamed_columns.end(), {old, name});
    } else if (in.AcceptAny({", PRIMARY KEY", ", UNIQUE KEY"})) {
      clauses.adds_unique = true;
      for (std::string& name : ColumnList(in)) clauses.unique_columns.push_back(std::move(name));
    } else {
      clauses.adds_unique |= in.IsAny({"PRIMARY", "UNIQUE"});
      in.Take();
    }
  }
  return clauses;
}

}  // namespace millrace::source
