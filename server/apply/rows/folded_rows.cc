#include "server/apply/rows/folded_rows.h"

#include <utility>

#include "base/error.h"

namespace millrace::apply {

bool FoldedRows::Add(const BoundRow& row) {
  const TargetTable& table = *row.table;
  const Operation operation = row.operation();
  const Image& keyed = operation == Operation::kInsert ? row.after : row.before;
  if (!table.is_plain() || !HasAll(keyed, table.locator) ||
      (operation == Operation::kUpdate && !KeepsKey(row))) {
    return false;
  }
  Folded& folded = folded_[&table];
  if (!folded.table) {
    folded.table = row.table;
    for (size_t i = 0; i < table.columns.size(); ++i) {
      if (!table.columns[i].generated) folded.columns.push_back(i);
    }
  }
  if (operation != Operation::kDelete && !HasAll(row.after, folded.columns)) return false;
  const auto [found, is_new] = folded.by_key.try_emplace(TupleOf(table, keyed, table.locator));
  Outcome& outcome = found->second;
  if (!is_new && outcome.values.empty() != (operation == Operation::kInsert)) {
    Fail(ErrorKind::kRefused, "the changes of one key do not follow from each other");
  }
  if (operation == Operation::kDelete) {
    outcome = {.deletes = outcome.deletes || !outcome.inserts};
  } else {
    outcome.inserts |= operation == Operation::kInsert;
    outcome.values = TupleOf(table, row.after, folded.columns);
  }
  bytes_ += found->first.size() + outcome.values.size();
  if (bytes_ > queue_.batch_bytes()) Flush();
  return true;
}

// Deletes go first, since two keys with different spellings may be equal under their collation.
void FoldedRows::Unfold(Folded& folded) {
  struct List {
    std::string text;
    uint64_t count = 0;

    void Add(const std::string& item) { text.append(count++ > 0 ? "," : "").append(item); }
  } deletes, updates, inserts;
  for (const auto& [key, outcome] : std::exchange(folded.by_key, {})) {
    if (outcome.deletes) deletes.Add(key);
    if (!outcome.values.empty()) (outcome.inserts ? inserts : updates).Add(outcome.values);
  }
  const TargetTable& table = *folded.table;
  if (deletes.count > 0) {
    // MySQL 5.7 scans the table for a list of one row with several columns.
    queue_.Add(fmt::format(deletes.count == 1 ? fmt::runtime("DELETE FROM {} WHERE {} = {}")
                                              : fmt::runtime("DELETE FROM {} WHERE {} IN ({})"),
                           table.quoted, NameList(table, table.locator), deletes.text),
               deletes.count);
  }
  const auto insert = [&](const List& rows) {
    return fmt::format("INSERT INTO {} {} VALUES {}", table.quoted, NameList(table, folded.columns),
                       rows.text);
  };
  if (updates.count > 0) {
    std::vector<std::string> settings;
    settings.reserve(folded.columns.size());
    for (const size_t column : folded.columns)
      settings.push_back(fmt::format("{0}=VALUES({0})", table.columns[column].quoted));
    // MySQL counts a changed row twice, and an inserted row once, so the count shows a missing row.
    queue_.Add(insert(updates) + " ON DUPLICATE KEY UPDATE " + Join(settings, ","),
               2 * updates.count);
  }
  if (inserts.count > 0) queue_.Add(insert(inserts), inserts.count);
}

void FoldedRows::Flush(const TargetTable& table) {
  if (const auto found = folded_.find(&table); found != folded_.end()) Unfold(found->second);
}

void FoldedRows::Flush() {
  for (auto& [table, folded] : folded_) Unfold(folded);
  bytes_ = 0;
}

}  // namespace millrace::apply
