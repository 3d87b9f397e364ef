#include "server/apply/target/catalog.h"

#include <algorithm>

#include "tsdb/fold_case.h"

namespace millrace::apply {

void Catalog::SetFilter(const FilterText& filter) {
  const MutexLock lock(mutex_);
  const auto& [white, black, subscription] = filter;
  filter_ = {filter::TablePatterns(white), filter::TablePatterns(black),
             filter::TablePatterns(subscription)};
  tables_.clear();
  foreign_keys_.reset();
}

std::vector<tsdb::TableName> Catalog::FilteredSourcesOf(const tsdb::TableName& name) const {
  std::vector<tsdb::TableName> sources = mapping_.SourcesOf(name);
  std::erase_if(sources, [this](const tsdb::TableName& source) REQUIRES(mutex_) {
    return !filter_.Allows(source.database, source.table);
  });
  return sources;
}

std::vector<tsdb::TableName> Catalog::SourcesOf(const tsdb::TableName& name) {
  const MutexLock lock(mutex_);
  return FilteredSourcesOf(name);
}

bool Catalog::IsSame(const tsdb::TableName& a, const tsdb::TableName& b) const {
  return a == b || (folds_names_ && tsdb::FoldCase(a.database) == tsdb::FoldCase(b.database) &&
                    tsdb::FoldCase(a.table) == tsdb::FoldCase(b.table));
}

void Catalog::ReadForeignKeys(mysql::SqlConnection& sql) {
  if (foreign_keys_) return;
  std::map<SqlRow, ForeignKey> keys;  // Sorted by name, which is the order InnoDB uses.
  const auto action = [](const std::string& rule) {
    if (rule == "RESTRICT" || rule == "NO ACTION") return ForeignKey::Action::kRestrict;
    return rule == "CASCADE" ? ForeignKey::Action::kCascade : ForeignKey::Action::kSetNull;
  };
  for (const SqlRow& row :
       sql.Query("SELECT constraint_schema, table_name, constraint_name, unique_constraint_schema, "
                 "referenced_table_name, update_rule, delete_rule FROM "
                 "information_schema.referential_constraints")) {
    keys[{row.at(0), row.at(2), row.at(1)}] = {
        {row.at(0), row.at(1)}, {row.at(3), row.at(4)}, {}, {},
        action(row.at(5)),      action(row.at(6))};
  }
  if (keys.empty()) {
    foreign_keys_.emplace();
    return;
  }
  folds_names_ = sql.Value("@@lower_case_table_names") != "0";
  for (const SqlRow& row :
       sql.Query("SELECT constraint_schema, table_name, constraint_name, column_name, "
                 "referenced_column_name "
                 "FROM information_schema.key_column_usage WHERE referenced_column_name IS NOT "
                 "NULL ORDER BY ordinal_position")) {
    ForeignKey& key = keys[{row.at(0), row.at(2), row.at(1)}];
    key.child_columns.push_back(row.at(3));
    key.parent_columns.push_back(row.at(4));
  }
  std::vector<ForeignKey> all;
  all.reserve(keys.size());
  for (auto& [name, key] : keys) {
    if (key.child.database == kRecordsDatabase || !FilteredSourcesOf(key.child).empty())
      all.push_back(std::move(key));
  }
  foreign_keys_ = std::move(all);
}

void Catalog::AddForeignKeys(TargetTable& table) const {
  for (const ForeignKey& key : *foreign_keys_) {
    for (const bool refers : {false, true}) {
      if (IdOf(refers ? key.child : key.parent) != table.id) continue;
      table.has_foreign_keys = true;
      TargetKey end{IdOf(key.parent, key.parent_columns),
                    IdOf(key.parent),
                    {},
                    refers,
                    !refers && key.on_update != ForeignKey::Action::kRestrict};
      for (const std::string& name : refers ? key.child_columns : key.parent_columns) {
        if (const std::optional<size_t> column = table.Find(name)) end.parts.push_back({*column});
      }
      table.cascades_on_delete |= !refers && key.on_delete != ForeignKey::Action::kRestrict;
      table.is_deleted_by_cascade |= refers && key.on_delete == ForeignKey::Action::kCascade;
      if (refers && key.on_delete == ForeignKey::Action::kSetNull)
        table.nulled_keys.push_back(end.parts);
      table.keys.push_back(std::move(end));
    }
  }
}

std::shared_ptr<const TargetTable> Catalog::Find(const tsdb::TableName& name) {
  const MutexLock lock(mutex_);
  if (const auto found = tables_.find(name); found != tables_.end()) return found->second;
  std::optional<TargetTable> table;
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(mutex_) {
    ReadForeignKeys(sql);
    table = ReadTable(sql, name);
  });
  if (!table) return tables_[name] = nullptr;
  AddForeignKeys(*table);
  return tables_[name] = std::make_shared<const TargetTable>(*std::move(table));
}

// After a crash, the server may go on filling a staging table that has been swapped in already.
std::shared_ptr<const TargetTable> Catalog::TableFor(const client::Entry& entry) {
  const tsdb::TableName source = SourceTableOf(entry);
  const tsdb::TableName table = mapping_.Table(source);
  const std::optional<std::string_view> step = entry.Prop(exact::kReplacement);
  if (!step || mapping_.IsShared(source)) return Find(table);
  if (*step == exact::kAwaited) return nullptr;
  const std::shared_ptr<const TargetTable> staged = Find(StagingNameOf(table));
  return staged ? staged : Find(table);
}

std::vector<ForeignKey> Catalog::CascadingFrom(const tsdb::TableName& parent) {
  const MutexLock lock(mutex_);
  if (!foreign_keys_)
    session_.Use([this](mysql::SqlConnection& sql) REQUIRES(mutex_) { ReadForeignKeys(sql); });
  std::vector<ForeignKey> keys;
  for (const ForeignKey& key : foreign_keys_.value()) {
    if (IsSame(key.parent, parent) && key.cascades()) keys.push_back(key);
  }
  return keys;
}

void Catalog::Forget() {
  const MutexLock lock(mutex_);
  tables_.clear();
  foreign_keys_.reset();
}

std::string FindMissingCascade(mysql::SqlConnection& sql, const tsdb::TableName& table,
                               const std::vector<ForeignKey>& keys) {
  if (std::ranges::none_of(keys, &ForeignKey::cascades)) return "";
  const std::vector<ForeignKey> declared =
      source::KeyClauses::Of({.sql = mysql::ShowCreateTable(sql, table)}, table).foreign_keys;
  for (const ForeignKey& key : keys) {
    const std::string columns = Join(key.child_columns, ", ");
    const auto is_same = [&](const ForeignKey& own) {
      return tsdb::FoldCase(Join(own.child_columns, ", ")) == tsdb::FoldCase(columns) &&
             own.on_update == key.on_update && own.on_delete == key.on_delete;
    };
    if (!key.cascades() || std::ranges::any_of(declared, is_same)) continue;
    return fmt::format(
        "the target's {} lacks the source's cascading foreign key on ({}), and would miss its "
        "changes; add that key with the same rules",
        table.ToString(), columns);
  }
  return "";
}

}  // namespace millrace::apply
