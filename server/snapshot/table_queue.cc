#include "server/snapshot/table_queue.h"

#include <algorithm>

#include "server/snapshot/unlogged_effect.h"

namespace millrace::snapshot {
namespace {

using Extent = Reload::Extent;

bool IsReloadUnderWay(const SnapshotProgress& progress) {
  return !progress.taken.empty() && !progress.reloads.empty() &&
         progress.taken.front() == progress.reloads.front().table;
}

void ClearKey(SnapshotProgress& progress) {
  progress.key_columns.clear();
  progress.key_signature.clear();
  progress.encrypted_key.clear();
}

// `request` is null if there is none to work on. Only reloads carry over from an earlier request.
SnapshotProgress ProgressFor(const SnapshotRequest* request,
                             const std::optional<SnapshotProgress>& stored) {
  SnapshotProgress progress =
      stored.value_or(SnapshotProgress{.order = SnapshotRequest::kNone, .done = true});
  progress.last_key.clear();  // Only the encrypted one is kept up to date.
  if (request != nullptr && request->number == progress.order) return progress;
  progress.taken.resize(IsReloadUnderWay(progress) ? 1 : 0);
  if (progress.taken.empty()) ClearKey(progress);
  if (request == nullptr) return progress;
  progress.order = request->number;
  progress.done = false;
  progress.passed = {};
  progress.early.clear();
  progress.rows = progress.rows_per_second = 0;
  progress.expected_rows = request->expected_rows;
  progress.problem.clear();
  if (request->repaired) progress.taken.push_back(*request->repaired);
  return progress;
}

}  // namespace

TableQueue::TableQueue(const std::optional<SnapshotRequest>& request,
                       const std::optional<SnapshotProgress>& progress, const tsdb::Schema& schema,
                       filter::TableFilter filter, bool is_for_copy)
    : schema_(schema),
      has_request_(request && !(progress && progress->order == request->number && progress->done)),
      is_repair_(has_request_ && request && request->repaired),
      is_partial_(is_repair_ || (request && !request->where.empty())),
      is_for_copy_(is_for_copy),
      patterns_(request ? request->tables : ""),
      progress_(ProgressFor(has_request_ && request ? &*request : nullptr, progress)),
      reloads_(progress_, schema, std::move(filter), is_for_copy ? Extent::kAdded : Extent::kRows) {
}

bool TableQueue::Selects(const tsdb::TableName& name) const {
  return has_request_ && !is_repair_ && Allows(name) &&
         (patterns_.empty() || patterns_.Matches(name.database, name.table));
}

bool TableQueue::IsUnderWay(const tsdb::TableName& name) const {
  return !progress_.taken.empty() && progress_.taken.front() == NameOf(name);
}

bool TableQueue::IsMissing() const {
  if (progress_.taken.empty()) return false;
  const auto table = schema_.Find({progress_.taken.front().first, progress_.taken.front().second});
  return !table || !Allows(table->name);
}

bool TableQueue::IsDue(const tsdb::TableName& name) const {
  const QualifiedName folded = NameOf(name);
  return folded > progress_.passed && std::ranges::count(progress_.early, folded) == 0 &&
         Selects(name);
}

bool TableQueue::IsTaken(const tsdb::TableName& name) const {
  const QualifiedName folded = NameOf(name);
  return std::ranges::count(progress_.taken, folded) > 0 ||
         std::ranges::count(progress_.reloads, folded, &Reload::table) > 0;
}

bool TableQueue::IsUnfinished(const tsdb::TableName& name) const {
  return std::ranges::count(progress_.taken, NameOf(name)) > 0 || IsDue(name) ||
         reloads_.ExtentOf(name);
}

bool TableQueue::LoadsOnlySomeRows(const tsdb::TableName& name) const {
  return is_partial_ && !reloads_.ExtentOf(name);
}

bool TableQueue::IsReplaced(const tsdb::TableName& name) const {
  return is_for_copy_ && reloads_.ExtentOf(name) >= Extent::kContent;
}

const Reload* TableQueue::reload() const {
  return IsReloadUnderWay(progress_) ? &progress_.reloads.front() : nullptr;
}

// Reloads go before the request's tables.
bool TableQueue::TakeFirst(const Awaited& awaited) {
  const auto is_ready = [&awaited](const QualifiedName& name) {
    return !awaited || !awaited({name.first, name.second});
  };
  std::vector<QualifiedName>& taken = progress_.taken;
  std::vector<Reload>& owed = progress_.reloads;
  for (std::ptrdiff_t at = 0; at < std::ssize(owed) || reloads_.TakeAdded(); ++at) {
    if (at >= std::ssize(owed)) {
      --at;  // The added table was owed already.
    } else if (const auto next = owed.begin() + at; is_ready(next->table)) {
      std::rotate(owed.begin(), next, next + 1);
      taken.insert(taken.begin(), owed.front().table);
      return true;
    }
  }
  if (const auto next = std::ranges::find_if(taken, is_ready); next != taken.end()) {
    std::rotate(taken.begin(), next, next + 1);
    return true;
  }
  if (!has_request_) return false;
  if (!ahead_) {
    ahead_.emplace();
    for (const auto& table : schema_.Tables()) {
      if (IsDue(table->name)) ahead_->push_back(NameOf(table->name));
    }
    std::ranges::sort(*ahead_);
  }
  // Take the table that the first one awaits, so that `early` holds only parents.
  auto next = ahead_->begin();
  for (size_t left = ahead_->size(); awaited && left > 0 && next != ahead_->end(); --left) {
    const std::optional<tsdb::TableName> parent = awaited({next->first, next->second});
    if (!parent) break;
    next = std::ranges::find(*ahead_, NameOf(*parent));
  }
  if (next == ahead_->end() || !is_ready(*next)) next = std::ranges::find_if(*ahead_, is_ready);
  if (next == ahead_->end()) return false;
  taken.insert(taken.begin(), *next);
  (next == ahead_->begin() ? progress_.passed : progress_.early.emplace_back()) = *next;
  std::erase_if(progress_.early, [this](const auto& name) { return name < progress_.passed; });
  ahead_->erase(next);
  return true;
}

// A table that has begun is finished first.
bool TableQueue::TakeNext(const Awaited& awaited) {
  if (progress_.has_replacement_started || !progress_.encrypted_key.empty())
    return !progress_.taken.empty();
  if (reload() != nullptr) progress_.taken.erase(progress_.taken.begin());
  ClearKey(progress_);
  return TakeFirst(awaited) || TakeFirst(nullptr);
}

std::shared_ptr<const tsdb::Table> TableQueue::Current(const Awaited& awaited) {
  for (; TakeNext(awaited); FinishCurrent()) {
    const auto& [database, name] = progress_.taken.front();
    auto table = schema_.Find({database, name});
    if (table && Allows(table->name)) return table;
  }
  return nullptr;
}

void TableQueue::FinishCurrent() {
  if (reload() != nullptr) progress_.reloads.erase(progress_.reloads.begin());
  progress_.taken.erase(progress_.taken.begin());
  progress_.has_replacement_started = false;
  ForgetKey();
}

void TableQueue::ForgetKey() { ClearKey(progress_); }

void TableQueue::Owe(const tsdb::TableName& name, Extent extent, bool at_once) {
  reloads_.Add(name, extent, at_once);
  if (!IsUnderWay(name)) return;
  std::vector<Reload>& all = progress_.reloads;
  std::iter_swap(all.begin(), std::ranges::find(all, NameOf(name), &Reload::table));
  progress_.has_replacement_started = false;
  ForgetKey();
}

// Handles a RENAME, such as the cut-over of an online schema change, or an EXCHANGE PARTITION. Rows
// that were not loaded yet may have moved to any name that the statement has. They may also come
// from a name that the consumer does not get.
void TableQueue::FollowMovedRows(const std::vector<tsdb::TableName>& named,
                                 bool keeps_definitions) {
  bool has_unfinished = false;
  bool has_outsider = false;
  std::optional<Extent> owed;
  bool at_once = false;
  for (const tsdb::TableName& name : named) {
    has_unfinished |= IsUnfinished(name);
    has_outsider |= !Allows(name);
    owed = std::max(owed, reloads_.ExtentOf(name));
    at_once |= reloads_.IsOwedAtOnce(name);
  }
  if (is_for_copy_ && (has_outsider || owed >= Extent::kContent))
    owed = keeps_definitions ? Extent::kContent : Extent::kTable;
  for (const tsdb::TableName& name : named) {
    if (IsUnderWay(name) && !is_repair_) ForgetKey();
    if (!schema_.Find(name) || !Allows(name)) continue;
    if (owed) {
      Owe(name, *owed, at_once);
    } else if (!is_repair_ && !IsUnfinished(name) &&
               (has_unfinished || (has_outsider && Selects(name)))) {
      progress_.taken.push_back(NameOf(name));
    }
  }
}

// Returns whether the statement is superseded.
bool TableQueue::FollowForCopy(const tsdb::Statement& statement,
                               const tsdb::StatementSummary& summary) {
  using enum tsdb::StatementKind;
  const UnloggedEffect effect = EffectOf(statement, summary);
  const bool alters =
      summary.tables.size() == 1 &&
      (summary.kind == kAlterTable || summary.kind == kCreateIndex || summary.kind == kDropIndex);
  const bool is_like_unseen = effect.like && (!Allows(*effect.like) || IsUnfinished(*effect.like));
  bool is_superseded = false;
  for (const tsdb::TableName& name : summary.tables) {
    if (!Allows(name) || !schema_.Find(name)) continue;
    if (is_like_unseen || (alters && IsReplaced(name))) {
      Owe(name, Extent::kTable);
      is_superseded = true;
    } else if (effect.fills_rows || effect.imports_rows || IsReplaced(name)) {
      Owe(name, Extent::kContent);
      is_superseded = effect.imports_rows;
    }
  }
  // When the copy runs the statement, it draws further numbers from its own sequences.
  if (effect.advances_sequences) {
    for (const auto& table : schema_.Tables()) {
      if (table->mariadb.is_sequence && Allows(table->name)) Owe(table->name, Extent::kRows);
    }
  }
  return is_superseded;
}

TableQueue::Followed TableQueue::Follow(const tsdb::Statement& statement,
                                        const tsdb::StatementSummary& summary,
                                        std::optional<Extent> irreproducible) {
  using enum tsdb::StatementKind;
  if (summary.kind == kHarmless) return {};
  ahead_.reset();
  reloads_.NoteDdl();
  const std::vector<tsdb::TableName>& named = summary.tables;
  if (named.size() > 1 && (summary.kind == kRenameTable || summary.kind == kAlterTable ||
                           summary.kind == kCreateIndex || summary.kind == kDropIndex))
    FollowMovedRows(named, EffectOf(statement, summary).exchanges_rows);
  const bool is_superseded = is_for_copy_ && FollowForCopy(statement, summary);
  if (is_for_copy_ && irreproducible && !named.empty()) Owe(named.front(), *irreproducible);
  // Start over if a key column is gone: rows could move unseen, even if later DDL restores it.
  for (const tsdb::TableName& name : named) {
    const auto table = IsUnderWay(name) ? schema_.Find(name) : nullptr;
    if (table && !std::ranges::all_of(progress_.key_columns, [&table](const std::string& part) {
          return std::ranges::count(table->columns, part, &tsdb::Column::name) > 0;
        }))
      ForgetKey();
  }
  return {Disturbs(summary), is_superseded};
}

// Each disturbance restarts the read, so frequent DDL on other objects must not count.
bool TableQueue::Disturbs(const tsdb::StatementSummary& summary) const {
  if (!summary.database.empty()) {
    const bool drops =
        summary.kind == tsdb::StatementKind::kDropDatabase || summary.replaces_database;
    return drops && !progress_.taken.empty() &&
           progress_.taken.front().first == NameOf({summary.database, ""}).first;
  }
  const auto is_under_way = [this](const tsdb::TableName& name) { return IsUnderWay(name); };
  return summary.tables.empty() || std::ranges::any_of(summary.tables, is_under_way);
}

}  // namespace millrace::snapshot
