#include "server/snapshot/reloads.h"

#include <algorithm>

#include "server/snapshot/keyed_table.h"
#include "tsdb/fold_case.h"

namespace millrace::snapshot {

QualifiedName NameIn(const tsdb::Schema& schema, const tsdb::TableName& name) {
  if (!schema.fold_names()) return {name.database, name.table};
  return {tsdb::FoldCase(name.database), tsdb::FoldCase(name.table)};
}

Reloads::Reloads(SnapshotProgress& progress, const tsdb::Schema& schema, filter::TableFilter filter,
                 Reload::Extent of_added)
    : progress_(progress), schema_(schema), filter_(std::move(filter)), of_added_(of_added) {
  CompileEarlierFilters();
}

void Reloads::CompileEarlierFilters() {
  earlier_.clear();
  added_.reset();
  for (const auto& [white, black, subscription] : progress_.earlier_filters) {
    earlier_.push_back({filter::TablePatterns(white), filter::TablePatterns(black),
                        filter::TablePatterns(subscription)});
  }
}

// A table may have missed changes under any filter since the last complete pass over the added
// tables, so each change of the filter restarts that pass.
std::vector<tsdb::TableName> Reloads::ChangeFilter(const FilterText& text, bool loads_added) {
  std::vector<tsdb::TableName> unloaded;
  const std::optional<FilterText> earlier = std::exchange(progress_.filter, text);
  if (earlier == text) return unloaded;
  if (!earlier) {
    for (const auto& table : schema_.Tables()) {
      if (Allows(table->name)) unloaded.push_back(table->name);
    }
    return unloaded;
  }
  if (std::ranges::count(progress_.earlier_filters, *earlier) == 0)
    progress_.earlier_filters.push_back(*earlier);
  progress_.last_added = {};
  CompileEarlierFilters();
  if (loads_added && !Added().empty()) return unloaded;
  for (const auto& [database, table] : Added()) unloaded.push_back({database, table});
  progress_.earlier_filters.clear();
  CompileEarlierFilters();
  return unloaded;
}

bool Reloads::Allows(const tsdb::TableName& name) const {
  return !IsSystemSchema(name.database) && filter_.Allows(name.database, name.table);
}

bool Reloads::IsAdded(const tsdb::TableName& name) const {
  const auto leaves_out = [&name](const filter::TableFilter& filter) {
    return !filter.Allows(name.database, name.table);
  };
  return std::ranges::any_of(earlier_, leaves_out) &&
         NameIn(schema_, name) > progress_.last_added && Allows(name);
}

std::deque<QualifiedName>& Reloads::Added() {
  if (added_) return *added_;
  std::deque<QualifiedName>& added = added_.emplace();
  if (earlier_.empty()) return added;
  for (const auto& table : schema_.Tables()) {
    if (IsAdded(table->name)) added.push_back(NameIn(schema_, table->name));
  }
  std::ranges::sort(added);
  return added;
}

std::optional<Reload::Extent> Reloads::ExtentOf(const tsdb::TableName& name) const {
  if (!progress_.has_reloads()) return std::nullopt;
  const auto found = std::ranges::find(progress_.reloads, NameIn(schema_, name), &Reload::table);
  if (found != progress_.reloads.end()) return found->extent;
  return IsAdded(name) ? std::optional(of_added_) : std::nullopt;
}

bool Reloads::IsOwedAtOnce(const tsdb::TableName& name) const {
  const auto found = std::ranges::find(progress_.reloads, NameIn(schema_, name), &Reload::table);
  return found != progress_.reloads.end() && found->at_once;
}

void Reloads::Add(const tsdb::TableName& name, Reload::Extent extent, bool at_once) {
  Reload reload{NameIn(schema_, name), std::max(extent, ExtentOf(name).value_or(extent)), at_once};
  const auto found = std::ranges::find(progress_.reloads, reload.table, &Reload::table);
  if (found == progress_.reloads.end()) return progress_.reloads.push_back(std::move(reload));
  reload.at_once |= found->at_once;
  *found = std::move(reload);
}

bool Reloads::TakeAdded() {
  const bool has_one = !Added().empty();
  if (has_one) {
    const QualifiedName name = progress_.last_added = std::move(Added().front());
    Added().pop_front();
    Add({name.first, name.second}, of_added_);
  }
  if (Added().empty() && !earlier_.empty()) {
    progress_.earlier_filters.clear();
    progress_.last_added = {};
    CompileEarlierFilters();
  }
  return has_one;
}

}  // namespace millrace::snapshot
