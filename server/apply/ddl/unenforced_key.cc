#include "server/apply/ddl/unenforced_key.h"

#include <algorithm>

#include "server/apply/ddl/ddl_edits.h"
#include "server/apply/target/target_table.h"
#include "server/source/foreign_key.h"

namespace millrace::apply {
namespace {

// Whether the clause changes only names.
bool OnlyRenames(const DdlEdits& text, const TableLayout::Clause& clause,
                 const TargetTable& table) {
  const std::vector<Piece>& pieces = text.pieces();
  if (pieces[clause.first].IsAny({"RENAME", "ALGORITHM", "LOCK"})) return true;
  if (!pieces[clause.first].Is("CHANGE") || !clause.column) return false;
  const std::vector<size_t> attributes = AttributesOf(pieces, clause);
  const std::optional<size_t> column = table.Find(pieces[*clause.column - 1].token.text);
  const bool forbids_null =
      std::ranges::any_of(attributes, [&text](size_t i) { return text.Has(i, {"NOT", "NULL"}); });
  return column && !(forbids_null && table.columns[*column].nullable) &&
         !FindWord(pieces, attributes, {"FIRST", "AFTER"});
}

bool AsksForCopy(const DdlEdits& text, const TableLayout::Clause& clause) {
  return text.Has(clause.first, {"ALGORITHM", "=", "COPY"}) ||
         text.Has(clause.first, {"ALGORITHM", "COPY"});
}

}  // namespace

std::string FindUnenforcedKey(const DdlPlan& plan, mysql::SqlConnection& sql) {
  const uint32_t version = plan.statement.server_version;
  if (version < 80000 || tsdb::IsMariaDb(version) || source::LogsCascades(version)) return "";
  const DdlEdits text(plan.statement);
  const std::optional<TableLayout> layout = LayoutOf(text.pieces());
  if (!layout || !text.Has(0, {"ALTER"})) return "";
  const tsdb::TableName name = NameAt(text.pieces(), layout->name, plan.statement.database);
  const std::vector<std::string> renamed =
      source::KeyClauses::Of(plan.statement, name).renamed_columns;
  const std::optional<TargetTable> table = renamed.empty() ? std::nullopt : ReadTable(sql, name);
  if (!table ||
      std::ranges::all_of(layout->clauses,
                          [&](const auto& clause) { return OnlyRenames(text, clause, *table); }) ||
      std::ranges::any_of(layout->clauses,
                          [&](const auto& clause) { return AsksForCopy(text, clause); }))
    return "";
  std::vector<std::string> children;
  for (const mysql::SqlConnection::Row& row : sql.Query(fmt::format(
           "SELECT k.constraint_schema, k.table_name, k.referenced_column_name FROM "
           "information_schema.key_column_usage k JOIN information_schema.referential_constraints "
           "r USING (constraint_schema, table_name, constraint_name) WHERE "
           "k.referenced_table_schema = {} AND k.referenced_table_name = {} AND (r.update_rule IN "
           "('CASCADE', 'SET NULL') OR r.delete_rule IN ('CASCADE', 'SET NULL'))",
           sql.Quote(name.database), sql.Quote(name.table)))) {
    const auto is_referenced = [&row](const std::string& column) {
      return EqualsIgnoringCase(column, row.at(2));
    };
    if (std::ranges::any_of(renamed, is_referenced))
      children.push_back(tsdb::TableName{row.at(0), row.at(1)}.ToString());
  }
  if (children.empty()) return "";
  return fmt::format(
      "it renames a referenced column along with other changes, after which MySQL 8 can stop "
      "enforcing the cascading key of {}; run `ALTER TABLE ... FORCE` on that table on the source, "
      "approve, and then run `millrace verify --repair` on it",
      Join(children, " and "));
}

}  // namespace millrace::apply
