#include "server/load/agenda.h"

#include <algorithm>

#include "server/load/keyed_table.h"
#include "tsdb/fold_case.h"

namespace millrace::load {

Agenda::Agenda(const LoadOrder& order, const std::optional<LoadProgress>& progress,
               filter::TableFilter filter)
    : is_repair_(order.repaired),
      filter_(std::move(filter)),
      patterns_(order.tables),
      progress_{.order = order.number, .expected_rows = order.expected_rows} {
  if (is_repair_) progress_.taken = {*order.repaired};
  if (progress && progress->order == order.number) progress_ = *progress;
  progress_.last_key.clear();  // Only the encrypted one is kept up to date.
}

QualifiedName Agenda::NameOf(const tsdb::TableName& name) const {
  if (!folds_names_) return {name.database, name.table};
  return {tsdb::FoldCase(name.database), tsdb::FoldCase(name.table)};
}

bool Agenda::Allows(const tsdb::TableName& name) const {
  return !IsSystemSchema(name.database) && filter_.Allows(name.database, name.table);
}

bool Agenda::Selects(const tsdb::TableName& name) const {
  return !is_repair_ && Allows(name) &&
         (patterns_.empty() || patterns_.Matches(name.database, name.table));
}

bool Agenda::IsUnderWay(const tsdb::TableName& name) const {
  return !progress_.taken.empty() && progress_.taken.front() == NameOf(name);
}

bool Agenda::IsMissing(const tsdb::Schema& schema) const {
  return !progress_.taken.empty() &&
         !schema.Find({progress_.taken.front().first, progress_.taken.front().second});
}

bool Agenda::IsUnfinished(const tsdb::TableName& name) const {
  const QualifiedName folded = NameOf(name);
  return std::ranges::count(progress_.taken, folded) > 0 ||
         (folded > progress_.passed && Selects(name));
}

std::shared_ptr<const tsdb::Table> Agenda::Current(const tsdb::Schema& schema) {
  if (!ahead_) {
    ahead_.emplace();
    for (const auto& table : schema.Tables()) {
      if (NameOf(table->name) > progress_.passed && Selects(table->name))
        ahead_->push_back(NameOf(table->name));
    }
    std::ranges::sort(*ahead_);
  }
  for (; !progress_.taken.empty() || !ahead_->empty(); FinishCurrent()) {
    if (progress_.taken.empty()) {
      progress_.taken.push_back(progress_.passed = std::move(ahead_->front()));
      ahead_->pop_front();
    }
    const auto& [database, name] = progress_.taken.front();
    auto table = schema.Find({database, name});
    if (table && !table->mariadb.is_sequence && Allows(table->name)) return table;
  }
  return nullptr;
}

void Agenda::FinishCurrent() {
  progress_.taken.erase(progress_.taken.begin());
  ForgetKey();
}

void Agenda::ForgetKey() {
  progress_.key_columns.clear();
  progress_.key_signature.clear();
  progress_.encrypted_key.clear();
}

// Rows that were not loaded yet may have moved to any name that the statement has.
bool Agenda::Follow(const tsdb::StatementSummary& statement, const tsdb::Schema& schema) {
  using enum tsdb::StatementKind;
  if (statement.kind == kHarmless) return false;
  ahead_.reset();
  const std::vector<tsdb::TableName>& named = statement.tables;
  const auto is_under_way = [this](const tsdb::TableName& name) { return IsUnderWay(name); };
  const bool moves_rows = (statement.kind == kRenameTable || statement.kind == kAlterTable ||
                           statement.kind == kCreateIndex || statement.kind == kDropIndex) &&
                          named.size() > 1;
  if (moves_rows && !is_repair_) {
    const bool has_unfinished = std::ranges::any_of(
        named, [this](const tsdb::TableName& name) { return IsUnfinished(name); });
    // They may also come back from a name that the consumer does not get.
    const bool has_outsider =
        std::ranges::any_of(named, [this](const tsdb::TableName& name) { return !Allows(name); });
    for (const tsdb::TableName& name : named) {
      if (IsUnderWay(name)) ForgetKey();
      if (schema.Find(name) && !IsUnfinished(name) &&
          (has_unfinished ? Allows(name) : has_outsider && Selects(name)))
        progress_.taken.push_back(NameOf(name));
    }
  }
  // Rows cannot be seen to move by a key that is gone, even if later DDL brings it back.
  for (const tsdb::TableName& name : named) {
    const auto table = IsUnderWay(name) ? schema.Find(name) : nullptr;
    if (table && !std::ranges::all_of(progress_.key_columns, [&table](const std::string& part) {
          return std::ranges::count(table->columns, part, &tsdb::Column::name) > 0;
        }))
      ForgetKey();
  }
  return named.empty() || std::ranges::any_of(named, is_under_way);
}

}  // namespace millrace::load
