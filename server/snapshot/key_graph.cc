#include "server/snapshot/key_graph.h"

#include <algorithm>

namespace millrace::snapshot {
namespace {

using source::ForeignKey;
using Action = ForeignKey::Action;

// Step is a change that has cascaded as far as `table`.
struct Step {
  tsdb::TableName table;
  KeyGraph::Change change;
  bool only_nulls = false;
  bool passes_gap = false;

  auto operator<=>(const Step&) const = default;
};

std::optional<Step> Across(const ForeignKey& key, const Step& step) {
  const Action action = step.change ? key.on_update : key.on_delete;
  KeyGraph::Columns changed;
  for (size_t part = 0; step.change && part < key.parent_columns.size(); ++part) {
    if (step.change->contains(key.parent_columns[part])) changed.insert(key.child_columns.at(part));
  }
  if (action == Action::kRestrict || (step.change && changed.empty())) return std::nullopt;
  Step next{key.child, std::nullopt, step.only_nulls, step.passes_gap};
  if (action == Action::kSetNull) {
    next.change.emplace(key.child_columns.begin(), key.child_columns.end());
    next.only_nulls = true;
  } else if (step.change) {
    next.change = std::move(changed);
  }
  return next;
}

}  // namespace

void KeyGraph::Add(const ForeignKey& key) {
  by_parent_[key.parent].insert(key);
  by_child_[key.child].insert(key);
}

void KeyGraph::Add(const KeyGraph& other) {
  for (const auto& [parent, keys] : other.by_parent_) {
    for (const ForeignKey& key : keys) Add(key);
  }
  unique_.insert(other.unique_.begin(), other.unique_.end());
}

void KeyGraph::AddUnique(const tsdb::TableName& table, const std::string& column) {
  unique_.emplace(table, column);
}

const std::set<ForeignKey>& KeyGraph::From(const tsdb::TableName& parent) const {
  static const std::set<ForeignKey> kNone;
  const auto found = by_parent_.find(parent);
  return found != by_parent_.end() ? found->second : kNone;
}

std::vector<source::ForeignKey> KeyGraph::Of(const tsdb::TableName& child) const {
  const auto found = by_child_.find(child);
  if (found == by_child_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

KeyGraph::Columns KeyGraph::Referenced(const tsdb::TableName& parent) const {
  Columns columns;
  for (const ForeignKey& key : From(parent)) {
    if (key.cascades()) columns.insert(key.parent_columns.begin(), key.parent_columns.end());
  }
  return columns;
}

bool KeyGraph::HasUnique(const tsdb::TableName& table, const Columns& columns) const {
  return std::ranges::any_of(
      columns, [&](const std::string& column) { return unique_.contains({table, column}); });
}

std::map<tsdb::TableName, KeyGraph::Impact> KeyGraph::Follow(const tsdb::TableName& table,
                                                             const Change& change,
                                                             const IsGap& is_gap) const {
  std::map<tsdb::TableName, Impact> impacts;
  std::set<Step> seen;
  std::vector<Step> open = {{table, change}};
  for (bool is_first = true; !open.empty(); is_first = false) {
    const Step step = std::move(open.back());
    open.pop_back();
    for (const ForeignKey& key : From(step.table)) {
      std::optional<Step> next = Across(key, step);
      if (!next) continue;
      next->passes_gap = next->passes_gap || is_gap(key, is_first);
      Impact& impact = impacts[key.child];
      impact.passes_gap |= next->passes_gap;
      if (next->change) {
        (next->only_nulls ? impact.nulled : impact.rekeyed)
            .insert(next->change->begin(), next->change->end());
      }
      if (seen.insert(*next).second) open.push_back(*std::move(next));
    }
  }
  return impacts;
}

std::set<tsdb::TableName> KeyGraph::Ancestors(const tsdb::TableName& table,
                                              bool only_cascading) const {
  std::set<tsdb::TableName> ancestors;
  for (std::vector<tsdb::TableName> open = {table}; !open.empty();) {
    const auto found = by_child_.find(open.back());
    open.pop_back();
    if (found == by_child_.end()) continue;
    for (const ForeignKey& key : found->second) {
      if ((key.cascades() || !only_cascading) && ancestors.insert(key.parent).second)
        open.push_back(key.parent);
    }
  }
  return ancestors;
}

}  // namespace millrace::snapshot
