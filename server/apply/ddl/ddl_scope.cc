#include "server/apply/ddl/ddl_scope.h"

#include <set>

#include "proto/exact_scope.h"
#include "server/apply/ddl/ddl_session.h"
#include "server/apply/ddl/ddl_tokens.h"
#include "server/apply/target/target_table.h"
#include "tsdb/online_change.h"

namespace millrace::apply {
namespace {

using tsdb::TableName;
using Kind = tsdb::StatementKind;
using Scopes = std::map<TableName, char>;  // See exact::kScope.
using Renames = std::vector<std::pair<TableName, TableName>>;

std::string DropSql(const std::vector<TableName>& tables) {
  std::vector<std::string> names;
  std::ranges::transform(tables, std::back_inserter(names), QuoteTable);
  return "DROP TABLE IF EXISTS " + Join(names, ", ");
}

std::string RenameSql(const Renames& renames, bool if_exists) {
  std::vector<std::string> pairs;
  for (const auto& [from, to] : renames)
    pairs.push_back(QuoteTable(from) + " TO " + QuoteTable(to));
  return (if_exists ? "RENAME TABLE IF EXISTS " : "RENAME TABLE ") + Join(pairs, ", ");
}

DdlPlan WithSql(DdlPlan plan, std::string sql) {
  plan.statement.sql = std::move(sql);
  plan.summary = tsdb::Summarize(plan.statement);
  return plan;
}

DdlPlan MovingOut(DdlPlan plan, const std::vector<TableName>& tables) {
  plan.moves_out = true;
  return WithSql(std::move(plan), DropSql(tables));
}

std::vector<DdlPlan> Held(DdlPlan plan, const char* reason) {
  if (plan.obstacle.empty()) plan.obstacle = reason;
  return {std::move(plan)};
}

// For each pair of a renaming, the name that its table had before the statement.
std::vector<TableName> FirstNames(const Renames& renames) {
  std::map<TableName, TableName> by_present_name;
  std::vector<TableName> names;
  for (const auto& [from, to] : renames) {
    const auto moved = by_present_name.extract(from);
    by_present_name[to] = names.emplace_back(moved.empty() ? from : moved.mapped());
  }
  return names;
}

// A table that is renamed out of the filter is dropped, unless another takes its name now or in a
// cut-over's next step. It then stays readable until a snapshot replaces it.
std::vector<DdlPlan> SplitRename(const client::Entry& entry, const DdlPlan& plan,
                                 const tsdb::ParsedStatement& parsed, const Scopes& scopes) {
  const std::map<TableName, TableName> new_names = NewNames(parsed);
  std::set<TableName> loaded;
  for (const auto& [first, last] : new_names) {
    if (scopes.at(first) == exact::kOutside) loaded.insert(last);
  }
  std::set<TableName> staying;
  std::vector<TableName> leaving;
  for (const auto& [first, last] : new_names) {
    if (scopes.at(first) != exact::kInside) continue;
    if (scopes.at(last) != exact::kOutside) {
      staying.insert(first);
    } else if (!loaded.contains(first) &&
               !(entry.Prop(exact::kHasShadow) && tsdb::IsOldTableName(last.table))) {
      leaving.push_back(first);
    }
  }
  // A table may pass through a name outside the filter. That may be taken on the target, so use
  // another.
  const std::vector<TableName> first_names = FirstNames(parsed.renames);
  std::map<TableName, TableName> present;
  Renames renames;
  for (size_t i = 0; i < first_names.size(); ++i) {
    const TableName& first = first_names[i];
    if (!staying.contains(first)) continue;
    TableName to = parsed.renames[i].second;
    if (scopes.at(to) == exact::kOutside)
      to = {first.database, fmt::format("millrace_renaming_{}", i)};
    renames.emplace_back(std::exchange(present.try_emplace(first, first).first->second, to), to);
  }
  std::vector<DdlPlan> parts;
  if (!leaving.empty()) parts.push_back(MovingOut(plan, leaving));
  if (!renames.empty()) parts.push_back(WithSql(plan, RenameSql(renames, parsed.if_exists)));
  return parts;
}

std::vector<DdlPlan> SplitTables(const client::Entry& entry, const DdlPlan& plan,
                                 const Scopes& scopes) {
  std::vector<TableName> inside;
  for (const TableName& table : plan.summary.tables) {
    if (scopes.at(table) == exact::kInside) inside.push_back(table);
  }
  if (inside.size() == scopes.size()) return {plan};
  if (plan.summary.kind == Kind::kDropTable) {
    if (inside.empty()) return {};
    return {WithSql(plan, DropSql(inside))};
  }
  const tsdb::ParsedStatement parsed = tsdb::Parse(plan.statement);
  if (!parsed.problem.empty()) return Held(plan, "it names a table outside the filter");
  if (!parsed.renames.empty()) return SplitRename(entry, plan, parsed, scopes);
  if (parsed.absorbed && inside == std::vector{*parsed.absorbed}) return {MovingOut(plan, inside)};
  return {};  // A partition crosses the filter, so the server reloads the table inside it.
}

size_t ObjectsIn(mysql::SqlConnection& sql, const std::string& database) {
  return sql
      .Query(
          fmt::format("SELECT 1 FROM information_schema.tables WHERE table_schema = {0} "
                      "UNION ALL SELECT 1 FROM information_schema.routines WHERE "
                      "routine_schema = {0} "
                      "UNION ALL SELECT 1 FROM information_schema.events WHERE event_schema = {0}",
                      QuoteText(database)))
      .size();
}

// The database is dropped only if it holds nothing but the copies of the source's tables.
std::optional<DdlPlan> FitDatabaseDrop(mysql::SqlConnection& sql, std::string_view dropped,
                                       const Mapping& mapping, const DdlPlan& plan) {
  std::vector<TableName> copies;
  for (const TableName& table : TablesInProp(dropped)) {
    if (HasTable(sql, mapping.Table(table))) copies.push_back(mapping.Table(table));
  }
  const std::string& database = plan.summary.database;
  const size_t in_database = std::ranges::count(copies, database, &TableName::database);
  if (in_database == copies.size() && in_database == ObjectsIn(sql, database)) {
    if (!plan.summary.replaces_database && !HasDatabase(sql, database)) return std::nullopt;
    return plan;
  }
  if (copies.empty()) return std::nullopt;
  return WithSql(plan, DropSql(copies));
}

// The statement without the tables that a snapshot has yet to create; none if nothing is left.
std::optional<std::string> FitToLoad(mysql::SqlConnection& sql, const DdlPlan& plan) {
  const auto exists = [&sql](const TableName& name) { return HasTable(sql, name); };
  const std::string& text = plan.statement.sql;
  std::vector<TableName> tables = plan.summary.tables;
  if (plan.role < SnapshotRole::kUnfinished || tables.empty()) return text;
  if (plan.role == SnapshotRole::kLoaded)
    return exists(tables[0]) ? std::nullopt : std::optional(text);
  const Kind kind = plan.summary.kind;
  if (kind != Kind::kCreateTable && std::ranges::none_of(tables, exists)) return std::nullopt;
  if (!plan.obstacle.empty()) return text;
  const tsdb::ParsedStatement parsed = tsdb::Parse(plan.statement);
  if (kind == Kind::kCreateTable) {
    // With IF NOT EXISTS, the source may well have had another table of that name all along.
    const bool is_left_to_load = parsed.if_not_exists || (parsed.like && !exists(*parsed.like));
    return is_left_to_load ? std::nullopt : std::optional(text);
  }
  if (std::ranges::all_of(tables, exists)) return text;
  if (kind == Kind::kDropTable) {
    std::erase_if(tables, std::not_fn(exists));
    return DropSql(tables);
  }
  if (!PiecesOf(plan.statement).at(0).Is("RENAME")) return text;
  const std::vector<TableName> first_names = FirstNames(parsed.renames);
  Renames renames;
  for (size_t i = 0; i < first_names.size(); ++i) {
    if (exists(first_names[i])) renames.push_back(parsed.renames[i]);
  }
  if (renames.empty()) return std::nullopt;
  return RenameSql(renames, parsed.if_exists);
}

}  // namespace

std::vector<DdlPlan> SplitByScope(const client::Entry& entry, const DdlPlan& plan) {
  const tsdb::StatementSummary& summary = plan.summary;
  if (summary.kind == Kind::kUnknown)
    return Held(plan, "it is not recognised, and may change tables outside the filter");
  const std::string_view marks = entry.Prop(exact::kScope).value_or("");
  if (!summary.database.empty()) {
    if (marks.starts_with(exact::kOutside)) return {};
    if ((summary.kind == Kind::kDropDatabase || summary.replaces_database) &&
        !entry.Prop(exact::kDroppedTables))
      return Held(plan, "the server does not tell which of its tables are in the filter");
    return {plan};
  }
  if (entry.Prop(exact::kFromElsewhere)) return {};
  if (summary.kind == Kind::kDropTable && entry.Prop(exact::kHasShadow) &&
      DropsWithoutKeyChecks(entry))
    return {};
  if (!marks.empty() && marks.size() != summary.tables.size())
    return Held(plan, "it names a table outside the filter");
  Scopes scopes;
  for (size_t i = 0; i < summary.tables.size(); ++i) {
    const char letter = marks.empty() ? exact::kInside : marks[i];
    scopes[summary.tables[i]] =
        IsNeverCopied(summary.tables[i].database) ? exact::kOutside : letter;
  }
  return SplitTables(entry, plan, scopes);
}

std::optional<DdlPlan> FitToTarget(mysql::SqlConnection& sql, const client::Entry& entry,
                                   const Mapping& mapping, DdlPlan plan) {
  if (const std::optional<std::string_view> dropped = entry.Prop(exact::kDroppedTables))
    return FitDatabaseDrop(sql, *dropped, mapping, plan);
  // A database that is there already may hold the target's own tables, so it keeps its defaults.
  if (!plan.summary.database.empty() && !plan.summary.replaces_database &&
      HasDatabase(sql, plan.summary.database) ==
          (plan.summary.kind == tsdb::StatementKind::kCreateDatabase))
    return std::nullopt;
  std::optional<std::string> text = FitToLoad(sql, plan);
  if (!text) return std::nullopt;
  plan.statement.sql = *std::move(text);
  return plan;
}

std::map<tsdb::TableName, tsdb::TableName> NewNames(const tsdb::ParsedStatement& parsed) {
  const std::vector<tsdb::TableName> first_names = FirstNames(parsed.renames);
  std::map<tsdb::TableName, tsdb::TableName> names;
  for (size_t i = 0; i < first_names.size(); ++i) names[first_names[i]] = parsed.renames[i].second;
  return names;
}

std::vector<tsdb::TableName> TablesInProp(std::string_view list) {
  const auto take = [&list] {
    const std::string_view name = list.substr(0, list.find('\0'));
    list.remove_prefix(std::min(name.size() + 1, list.size()));
    return std::string(name);
  };
  std::vector<tsdb::TableName> tables;
  while (!list.empty()) tables.push_back({take(), take()});
  return tables;
}

bool DropsWithoutKeyChecks(const client::Entry& entry) {
  return entry.Prop(fmt::format("{}foreign_key_checks", exact::kSessionPrefix)) == "0";
}

}  // namespace millrace::apply
