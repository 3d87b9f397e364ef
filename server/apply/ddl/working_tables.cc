#include "server/apply/ddl/working_tables.h"

#include "proto/exact_scope.h"
#include "server/apply/ddl/data_loss.h"
#include "server/apply/ddl/ddl_tokens.h"
#include "server/apply/records/record_tables.h"
#include "tsdb/online_change.h"

namespace millrace::apply {
namespace {

constexpr const char* kCreateWorkingTables =
    "CREATE TABLE IF NOT EXISTS millrace_apply.working_tables (table_schema VARBINARY(256), "
    "table_name VARBINARY(256), original_schema VARBINARY(256) NOT NULL, "
    "original_name VARBINARY(256) NOT NULL, is_shadow BOOL NOT NULL, "
    "PRIMARY KEY (table_schema, table_name)) ENGINE = InnoDB";

// The source's name of the table that the new shadow table will replace.
std::optional<tsdb::TableName> OriginalOfShadow(const client::Entry& entry) {
  const std::vector<tsdb::TableName> tables =
      TablesInProp(entry.Prop(exact::kShadowOf).value_or(""));
  return tables.empty() ? std::nullopt : std::optional(tables[0]);
}

}  // namespace

WorkingTables::WorkingTables(mysql::SqlConnection& sql) : sql_(sql) {
  if (!HasRecordTable(sql, "working_tables")) return;
  for (const SqlRow& row :
       sql.Query("SELECT table_schema, table_name, original_schema, original_name, is_shadow FROM "
                 "millrace_apply.working_tables")) {
    stored_[{row.at(0), row.at(1)}] = {{row.at(2), row.at(3)}, row.at(4) == "1"};
  }
  roles_ = stored_;
}

std::vector<tsdb::TableName> WorkingTables::ShadowsOf(const tsdb::TableName& original) const {
  std::vector<tsdb::TableName> shadows;
  for (const auto& [name, role] : roles_) {
    if (role.is_shadow && role.original == original) shadows.push_back(name);
  }
  return shadows;
}

// The shadow has fewer rows if its run was aborted, or if a new unique key has rejected some.
bool WorkingTables::HasAsManyRows(const tsdb::TableName& shadow,
                                  const tsdb::TableName& original) const {
  return HasTable(sql_, shadow) && HasTable(sql_, original) &&
         sql_.Value(fmt::format("(SELECT COUNT(*) FROM {}) >= (SELECT COUNT(*) FROM {})",
                                QuoteTable(shadow), QuoteTable(original))) == "1";
}

bool WorkingTables::IsExpendable(const tsdb::TableName& table, bool makes_way) const {
  if (const auto found = roles_.find(table); found != roles_.end()) {
    const tsdb::TableName& original = found->second.original;
    return original.table.empty() || HasTable(sql_, original);
  }
  return makes_way && std::ranges::any_of(ShadowsOf(table), [&](const tsdb::TableName& shadow) {
           return HasAsManyRows(shadow, table);
         });
}

// A shadow table must start with all of its original's columns. Each later change is judged as a
// statement of its own, so that a dropped column is approved once.
std::optional<WorkingTables::Role> WorkingTables::RoleOfNew(
    const client::Entry& entry, const Mapping& mapping, const tsdb::ParsedStatement& parsed) const {
  if (const std::optional<tsdb::TableName> name = OriginalOfShadow(entry)) {
    const std::optional<TargetTable> original = ReadTable(sql_, mapping.Table(*name));
    if (!original) return Role{};
    const std::optional<TargetTable> shadow = ReadTable(sql_, parsed.table);
    if (!shadow || LossBetween(*original, *shadow)) return std::nullopt;
    return Role{original->name, true};
  }
  // gh-ost's sentry table reserves the old table's name until the cut-over.
  const std::string& name = parsed.table.table;
  const bool is_sentry =
      tsdb::IsOldTableName(name) && name.ends_with("_del") && parsed.change.columns.size() == 1;
  return is_sentry || tsdb::IsChangelogName(name) ? std::optional(Role{}) : std::nullopt;
}

// A table that is being loaded cannot be counted, and its rows come again in any case.
void WorkingTables::FollowRename(const tsdb::ParsedStatement& parsed, bool is_loading) {
  const std::map<tsdb::TableName, tsdb::TableName> new_names = NewNames(parsed);
  Roles old_tables;
  for (const auto& [first, last] : new_names) {
    if (!tsdb::IsOldTableName(last.table)) continue;
    if (is_loading) old_tables[last] = {};
    for (const tsdb::TableName& shadow : ShadowsOf(first)) {
      const auto moved = new_names.find(shadow);
      if (moved == new_names.end() ? HasAsManyRows(shadow, last)
                                   : moved->second == first && HasAsManyRows(first, last))
        old_tables[last] = {first};
    }
  }
  for (const tsdb::TableName& table : parsed.summary.tables) roles_.erase(table);
  roles_.merge(old_tables);
}

void WorkingTables::Follow(const client::Entry& entry, const Mapping& mapping,
                           const DdlPlan& plan) {
  const tsdb::ParsedStatement parsed = tsdb::Parse(plan.statement);
  if (parsed.summary.kind == tsdb::StatementKind::kCreateTable) {
    Forget(plan);
    if (const std::optional<Role> role = RoleOfNew(entry, mapping, parsed))
      roles_[parsed.table] = *role;
  } else if (parsed.summary.kind == tsdb::StatementKind::kDropTable) {
    Forget(plan);
  } else if (!parsed.renames.empty()) {
    FollowRename(parsed, plan.role == SnapshotRole::kUnfinished);
  } else if (!parsed.change.columns.empty()) {
    for (const tsdb::TableName& outdated : ShadowsOf(parsed.table)) {
      roles_[outdated].is_shadow = false;
    }
  }
}

void WorkingTables::Forget(const DdlPlan& plan) {
  for (const tsdb::TableName& table : plan.summary.tables) roles_.erase(table);
}

std::vector<std::string> WorkingTables::PrepareUpdate() const {
  if (roles_ == stored_) return {};
  if (stored_.empty()) sql_.Query(kCreateWorkingTables);
  std::vector<std::string> statements;
  for (const auto& [name, role] : stored_) {
    if (roles_.contains(name)) continue;
    statements.push_back("DELETE FROM millrace_apply.working_tables WHERE " + TableCondition(name));
  }
  for (const auto& [name, role] : roles_) {
    if (stored_.contains(name) && stored_.at(name) == role) continue;
    statements.push_back(fmt::format(
        "REPLACE INTO millrace_apply.working_tables VALUES ({}, {}, {}, {}, {})",
        QuoteText(name.database), QuoteText(name.table), QuoteText(role.original.database),
        QuoteText(role.original.table), role.is_shadow));
  }
  return statements;
}

std::string ShadowObstacle(const client::Entry& entry, const Mapping& mapping,
                           const DdlPlan& plan) {
  const std::optional<tsdb::TableName> original = OriginalOfShadow(entry);
  if (!original || !plan.obstacle.empty()) return "";
  const std::string column = MappedColumnIn(PiecesOf(plan.statement), *original, mapping);
  if (column.empty()) return "";
  return fmt::format(
      "its table is to replace {}, whose column {} is mapped; map that column of both tables",
      original->ToString(), column);
}

}  // namespace millrace::apply
