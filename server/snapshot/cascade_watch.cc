#include "server/snapshot/cascade_watch.h"

#include <algorithm>

#include "server/snapshot/keyed_table.h"
#include "tsdb/fold_case.h"

namespace millrace::snapshot {
namespace {

using source::ForeignKey;

// Returns the indexes of the named columns that the layout decodes.
std::vector<size_t> IndexesOf(const rows::RowLayout& layout, const KeyGraph::Columns& names) {
  std::vector<size_t> indexes;
  for (size_t column = 0; column < layout.columns().size(); ++column) {
    if (layout.Wants(column) && names.contains(tsdb::FoldCase(layout.columns()[column].name)))
      indexes.push_back(column);
  }
  return indexes;
}

// If the statement cannot be parsed, assume the worst.
source::KeyClauses ClausesOf(const tsdb::Statement& statement, const tsdb::TableName& table) try {
  return source::KeyClauses::Of(statement, table);
} catch (const Error&) {
  return {.drops_constraint = true};
}

}  // namespace

void CascadeWatch::Attach(const binlog::Decoder& decoder, std::stop_token stop) {
  schema_ = &decoder.schema();
  again_.clear();
  keys_.Attach(decoder, std::move(stop));
}

bool CascadeWatch::Allows(const tsdb::TableName& table) const {
  if (const auto found = allowed_.find(table); found != allowed_.end()) return found->second;
  const bool is_allowed = options_.tables.Allows(table.database, table.table);
  return allowed_[table] = is_allowed;
}

// Whether the copy cannot match child rows to parent rows. A mask counts only if the parent is
// outside the filter, since otherwise both ends may well have the same mask.
bool CascadeWatch::IsHidden(const ForeignKey& key) const {
  const bool is_outside = !Allows(key.parent);
  const auto hides = [&](const tsdb::TableName& table, const std::vector<std::string>& columns) {
    return std::ranges::any_of(columns, [&](const std::string& column) {
      return !options_.columns.Allows(table.database, table.table, column) ||
             (is_outside && options_.masks->Of(table, column));
    });
  };
  return (is_outside && RowEndOf(key.parent) != nullptr) || hides(key.parent, key.parent_columns) ||
         hides(key.child, key.child_columns);
}

const tsdb::Column* CascadeWatch::RowEndOf(const tsdb::TableName& table) const {
  const std::shared_ptr<const tsdb::Table> model = schema_->Find(table);
  return model ? snapshot::RowEndOf(*model) : nullptr;
}

// A system-versioned child is a gap, since nothing tells when a cascade ended its rows' versions.
bool CascadeWatch::IsAlwaysGap(const ForeignKey& key, bool is_first) const {
  return (!is_first && !Allows(key.parent)) || IsHidden(key) || RowEndOf(key.child) != nullptr;
}

// A row that should be gone does not harm a delete, but it can hold the key that an update needs.
bool CascadeWatch::LacksRows(const tsdb::TableName& table, const TableQueue& queue,
                             bool for_update) const {
  if (!queue.IsUnfinished(table) || queue.LoadsOnlySomeRows(table)) return false;
  const auto found = again_.find(table);
  return for_update || found == again_.end() || found->second != Remains::kAllRows ||
         queue.IsReplaced(table);
}

bool CascadeWatch::IsWatched(const tsdb::TableName& table) {
  const tsdb::TableName name = schema_->Fold(table);
  if (keys_.graph().From(name).empty()) return false;
  if (std::exchange(watched_version_, keys_.version()) != keys_.version()) watched_.clear();
  if (const auto found = watched_.find(name); found != watched_.end()) return found->second;
  const KeyGraph& graph = keys_.graph();
  const auto is_gap = [this](const ForeignKey& key, bool /*is_first*/) {
    return IsAlwaysGap(key, false);
  };
  const auto reaches_copy = [&](const KeyGraph::Change& change) {
    return std::ranges::any_of(graph.Follow(name, change, is_gap), [this](const auto& each) {
      return each.second.passes_gap && Allows(each.first);
    });
  };
  // Try a delete, and then an update of every column that a key refers to.
  const bool is_watched = reaches_copy(std::nullopt) || reaches_copy(graph.Referenced(name));
  return watched_[name] = is_watched;
}

// A column that the consumer does not get is not decoded, so any update may have changed it.
CascadeWatch::Observed CascadeWatch::Observe(const rows::RowReader& event,
                                             KeyGraph::Columns referenced) {
  const rows::RowLayout& layout = event.layout();
  // A system-versioned table logs a delete as the end of the row's period.
  const tsdb::Column* end = RowEndOf(layout.name());
  if (end != nullptr) referenced.insert(tsdb::FoldCase(end->name));
  const std::vector<size_t> columns = IndexesOf(layout, referenced);
  const rows::RowLayout key_layout = layout.Identifying(columns);
  KeyGraph::Columns changed = referenced;
  for (const size_t column : columns) changed.erase(tsdb::FoldCase(layout.columns()[column].name));
  Observed observed;
  for (rows_.StartLike(event, key_layout); rows_.Next();) {
    observed.has_values &= rows_.before().size() == columns.size();
    for (const rows::Cell& cell : rows_.after()) {
      if (cell.updated) changed.insert(tsdb::FoldCase(layout.columns()[cell.column].name));
    }
  }
  if (event.operation() == rows::RowOperation::kUpdate &&
      (end == nullptr || !changed.contains(tsdb::FoldCase(end->name))))
    observed.change = std::move(changed);
  return observed;
}

std::vector<size_t> CascadeWatch::ColumnsForCopy(const rows::RowLayout& layout) {
  KeyGraph::Columns names;
  for (const ForeignKey& key : keys_.graph().From(schema_->Fold(layout.name()))) {
    if (key.cascades() && Allows(key.child) && !IsHidden(key))
      names.insert(key.parent_columns.begin(), key.parent_columns.end());
  }
  return IndexesOf(layout, names);
}

CascadeWatch::Verdict CascadeWatch::Judge(const rows::RowReader& event, const TableQueue* queue) {
  Verdict verdict{.is_outside = !Allows(event.layout().name())};
  if (event.operation() == rows::RowOperation::kInsert || event.ignores_foreign_keys() ||
      (queue == nullptr && !IsWatched(event.layout().name())))
    return verdict;
  const tsdb::TableName name = schema_->Fold(event.layout().name());
  const KeyGraph& graph = keys_.graph();
  const KeyGraph::Columns referenced = graph.Referenced(name);
  if (referenced.empty()) return verdict;
  const Observed observed = Observe(event, referenced);
  const bool updates = observed.change.has_value();

  const auto is_always_gap = [&](const ForeignKey& key, bool is_first) {
    if (IsAlwaysGap(key, is_first)) return true;
    const KeyGraph::Columns needed(key.parent_columns.begin(), key.parent_columns.end());
    return is_first && verdict.is_outside &&
           (!observed.has_values || IndexesOf(event.layout(), needed).size() < needed.size());
  };
  const auto lasting = graph.Follow(name, observed.change, is_always_gap);
  if (verdict.is_outside && !lasting.empty()) verdict.referenced = ColumnsForCopy(event.layout());
  // The copy builds a replacement under another name, so changes in it do not cascade to itself.
  const auto is_gap = [&](const ForeignKey& key, bool is_first) {
    return queue != nullptr && (is_first ? key.child == name && queue->IsReplaced(name)
                                         : LacksRows(key.parent, *queue, updates));
  };
  for (const auto& [table, impact] : graph.Follow(name, observed.change, is_gap)) {
    if (!Allows(table) || !schema_->Find(table)) continue;
    const bool is_whole = queue == nullptr || !queue->IsUnfinished(table);
    const bool is_under_way = !is_whole && queue->IsUnderWay(table);
    // New values in a unique key move rows past the reader, or meet outdated ones.
    const bool is_missed = lasting.at(table).passes_gap ||
                           (impact.passes_gap && (is_whole || queue->IsTaken(table))) ||
                           (is_under_way && graph.HasUnique(table, impact.rekeyed));
    if (is_missed) verdict.owed.at_once.push_back(table);
    if (is_missed && is_whole) again_[table] = Remains::kAllRows;
    if (const auto found = again_.find(table); updates && found != again_.end())
      found->second = Remains::kWrongKeys;
    if (!is_under_way) continue;
    verdict.reaches_under_way = true;
    verdict.can_return = !impact.rekeyed.empty() || graph.HasUnique(table, impact.nulled);
  }
  return verdict;
}

// A child's key follows a renaming of its parent only if the copy has that parent and renames it.
void CascadeWatch::OweForRename(const source::KeyClauses& clauses,
                                const std::vector<tsdb::TableName>& named, const TableQueue* queue,
                                Owed& owed) {
  const auto is_unfinished = [queue](const tsdb::TableName& table) {
    return queue != nullptr && queue->IsUnfinished(table);
  };
  const bool moves = named.size() > 1;
  const bool has_outsider =
      !std::ranges::all_of(named, [this](const tsdb::TableName& table) { return Allows(table); });
  const bool has_unfinished = std::ranges::any_of(named, is_unfinished);
  for (const tsdb::TableName& parent : named) {
    for (const ForeignKey& key : keys_.graph().From(schema_->Fold(parent))) {
      const bool is_renamed =
          moves || std::ranges::any_of(clauses.renamed_columns, [&key](const std::string& column) {
            return std::ranges::count(key.parent_columns, tsdb::FoldCase(column)) > 0;
          });
      if (is_renamed && (has_unfinished || (has_outsider && key.cascades())) &&
          key.child != key.parent && (!is_unfinished(key.child) || queue->IsTaken(key.child)))
        owed.replaced.push_back(key.child);
    }
  }
}

CascadeWatch::Owed CascadeWatch::Judge(const tsdb::Statement& statement,
                                       const tsdb::StatementSummary& summary,
                                       const TableQueue* queue) {
  Owed owed;
  const std::vector<tsdb::TableName>& named = summary.tables;
  if (named.empty() || !summary.shapes_schema()) return owed;
  allowed_.clear();
  watched_.clear();
  const source::KeyClauses clauses = ClausesOf(statement, named.front());
  const bool moves = named.size() > 1 && summary.kind != tsdb::StatementKind::kDropTable;
  const bool creates = summary.kind == tsdb::StatementKind::kCreateTable;
  const bool renames = moves || !clauses.renamed_columns.empty();
  if (!renames && !clauses.drops_constraint && clauses.foreign_keys.empty() &&
      (creates || !clauses.adds_unique) && summary.kind != tsdb::StatementKind::kDropTable)
    return owed;
  if (renames) OweForRename(clauses, named, queue, owed);
  if (moves) again_.clear();

  // After this statement, the copy may have rows of a table before it or its parents are loaded.
  const auto is_child = [this](const tsdb::TableName& table) {
    return !keys_.graph().Ancestors(schema_->Fold(table), true).empty();
  };
  if (queue != nullptr &&
      (creates ? !clauses.foreign_keys.empty()
               : std::ranges::any_of(clauses.foreign_keys, &ForeignKey::cascades) ||
                     (moves && std::ranges::any_of(named, is_child)))) {
    std::ranges::copy_if(named, std::back_inserter(owed.at_once), [queue](const auto& table) {
      return queue->IsUnfinished(table) && !queue->IsTaken(table);
    });
  }
  // The dropped key may have cascaded from a parent that was not watched.
  if (clauses.drops_constraint && keys_.IsBeforeFirstReading() &&
      (queue != nullptr || std::ranges::any_of(schema_->Tables(), [this](const auto& table) {
         return !IsSystemSchema(table->name.database) && !Allows(table->name);
       }))) {
    const tsdb::TableName name = schema_->Fold(named.front());
    owed.at_once.push_back(name);
    for (const auto& table : schema_->Tables()) {
      if (keys_.graph().Ancestors(schema_->Fold(table->name), true).contains(name))
        owed.at_once.push_back(table->name);
    }
  }
  keys_.NoteDdl(clauses.foreign_keys);
  for (auto* tables : {&owed.at_once, &owed.replaced}) {
    std::erase_if(*tables, [this](const tsdb::TableName& table) {
      return !Allows(table) || !schema_->Find(table);
    });
  }
  return owed;
}

// In a cycle of keys, only cascading keys order the tables; in a cycle of those, none does. A table
// that is to be read again goes last, or a busy parent could keep the others waiting for ever.
std::optional<tsdb::TableName> CascadeWatch::AwaitedBy(const tsdb::TableName& table,
                                                       const TableQueue& queue) {
  tsdb::TableName name = schema_->Fold(table);
  if (again_.contains(name)) return name;
  const KeyGraph& graph = keys_.graph();
  for (const bool only_cascading : {false, true}) {
    for (const tsdb::TableName& parent : graph.Ancestors(name, only_cascading)) {
      if (queue.IsUnfinished(parent) && !again_.contains(parent) && schema_->Find(parent) &&
          !graph.Ancestors(parent, only_cascading).contains(name))
        return parent;
    }
  }
  return std::nullopt;
}

}  // namespace millrace::snapshot
