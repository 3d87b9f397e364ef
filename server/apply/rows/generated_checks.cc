#include "server/apply/rows/generated_checks.h"

#include <utility>

namespace millrace::apply {

bool HasCheckedValues(const BoundRow& row) {
  return std::ranges::any_of(row.table->checked_columns,
                             [&row](size_t column) { return row.after[column] != nullptr; }) &&
         IsWhole(row);
}

void GeneratedChecks::Note(const BoundRow& row) {
  if (row.table->checked_columns.empty()) return;
  std::map<std::string, std::string>& of_table = expected_[row.table->quoted];
  RowStatements statements(queue_, row);
  if (row.operation() != Operation::kInsert && HasAll(row.before, row.table->locator))
    of_table.erase(statements.Before());
  if (!HasCheckedValues(row) || IsLarge(row, queue_)) return;
  std::vector<std::string> values;
  for (const size_t column : row.table->checked_columns) {
    if (row.after[column] != nullptr)
      values.push_back(statements.Exactly(*row.after[column], column));
  }
  const std::string key = statements.KeyAfter();
  if (!key.empty()) bytes_ += key.size() + (of_table[key] = Join(values, " AND ")).size();
}

// A cascade may have deleted a row meanwhile, so a missing row does not count as a difference.
void GeneratedChecks::Flush() {
  constexpr size_t kRowsPerCheck = 20;  // Each row found is tested against every condition.
  for (const auto& [table, rows] : std::exchange(expected_, {})) {
    for (auto row = rows.begin(); row != rows.end();) {
      std::vector<std::string> differences;
      for (; row != rows.end() && differences.size() < kRowsPerCheck; ++row)
        differences.push_back(fmt::format("{} AND ({}) IS NOT TRUE", row->first, row->second));
      queue_.Check(
          fmt::format("NOT EXISTS (SELECT 1 FROM {} WHERE {})", table, Join(differences, " OR ")));
    }
  }
  bytes_ = 0;
}

}  // namespace millrace::apply
