#include "tsdb/mariadb_change.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "tsdb/fold_case.h"

namespace millrace::tsdb {
namespace {

constexpr size_t kPeriodColumns = 2;

Column PeriodColumn(const char* name, bool is_end) {
  return {.name = name,
          .type = ColumnType::kTimestamp,
          .type_text = "timestamp(6)",
          .scale = 6,
          .invisible = true,
          .is_row_start = !is_end,
          .is_row_end = is_end};
}

[[noreturn]] void FailOnKeys() {
  Fail(ErrorKind::kInvalid, "IF NOT EXISTS depends on keys that the model does not have");
}

void ResolveKey(const Table& table, TableChange& change) {
  if (change.key_if_not_exists) {
    // The condition also holds for a unique key that stands in for the primary one.
    if (!table.has_primary_key() && table.mariadb.other_unique_keys > 0) FailOnKeys();
    if (table.has_primary_key()) return change.primary_key.clear();
  }
  if (change.key_period.empty()) return;
  const auto period = change.periods.find(FoldCase(change.key_period));
  if (period == change.periods.end()) {
    Fail(ErrorKind::kInvalid, "the columns of period `{}` are not known", change.key_period);
  }
  change.primary_key.insert(change.primary_key.end(), period->second.begin(), period->second.end());
}

// Folded names.
using Names = std::set<std::string>;

bool Has(const Names& names, const std::string& name) { return names.contains(FoldCase(name)); }

// Returns the columns that are dropped.
Names ResolveRemovals(const Names& old, TableChange& change) {
  Names dropped;
  for (ColumnRemoval& removal : std::exchange(change.removals, {})) {
    const bool drops = removal.new_name.empty();
    if (removal.if_exists && (!Has(old, removal.name) || (drops && Has(dropped, removal.name)))) {
      continue;
    }
    if (drops) dropped.insert(FoldCase(removal.name));
    change.removals.push_back(std::move(removal));
  }
  return dropped;
}

// Returns the columns that are defined.
Names ResolveColumns(const Table& table, const Names& old, TableChange& change) {
  Names unclaimed = old;
  for (const ColumnRemoval& removal : change.removals) unclaimed.erase(FoldCase(removal.name));
  Names named;  // Includes the columns of clauses that are turned off.
  Names defined;
  for (ColumnClause& clause : std::exchange(change.columns, {})) {
    const Column& column = clause.definition.column;
    const bool adds = clause.old_name.empty();
    const bool repeats = !named.insert(FoldCase(column.name)).second;
    const bool is_off = clause.conditional &&
                        (adds ? repeats || Has(old, column.name) : !Has(old, clause.old_name));
    // MariaDB adds a column's key even if it skips the column, under the same condition.
    if (clause.conditional && column.in_primary_key &&
        (is_off || table.has_primary_key() || table.mariadb.other_unique_keys > 0)) {
      FailOnKeys();
    }
    change.other_unique_keys += clause.definition.is_unique || column.auto_increment;
    if (is_off) continue;
    if (!adds && unclaimed.erase(FoldCase(clause.old_name)) == 0 && Has(defined, clause.old_name)) {
      Fail(ErrorKind::kInvalid, "it defines column `{}` twice", clause.old_name);
    }
    defined.insert(FoldCase(column.name));
    change.columns.push_back(std::move(clause));
  }
  return defined;
}

}  // namespace

// Each condition looks at the table as it was, and at the earlier clauses of its own kind.
TableChange ResolveConditions(const Table& table, TableChange change) {
  // With both, the table's default character set and its columns' may end up different.
  if (change.converts && change.has_collate_option) {
    Fail(ErrorKind::kInvalid, "its character sets conflict");
  }
  Names old;
  for (const Column& column : table.columns) old.insert(FoldCase(column.name));
  const Names dropped = ResolveRemovals(old, change);
  const Names defined = ResolveColumns(table, old, change);
  std::erase_if(change.settings, [&old](const ColumnSetting& setting) {
    return setting.if_exists && !Has(old, setting.name);
  });
  ResolveKey(table, change);
  for (const Column& column : table.columns) {
    if (!Has(dropped, column.name)) continue;
    if ((column.is_row_start || column.is_row_end) && change.versioned != false) {
      Fail(ErrorKind::kInvalid, "it drops the period of a table that stays system-versioned");
    }
    // MariaDB never shortens a primary key.
    change.drops_primary_key |=
        column.in_primary_key && !column.is_row_end && !Has(defined, column.name);
  }
  return change;
}

Table WithoutImplicitPeriod(Table table) {
  if (table.mariadb.implicit_period && table.columns.size() > kPeriodColumns) {
    table.columns.resize(table.columns.size() - kPeriodColumns);
  }
  return table;
}

void AddImplicitParts(const Table& old, const TableChange& change, Table& result) {
  const bool by_column =
      old.columns.empty() && std::ranges::any_of(change.columns, [](const ColumnClause& clause) {
        return clause.definition.is_versioned;
      });
  result.mariadb = {
      .is_sequence = change.is_sequence.value_or(old.mariadb.is_sequence),
      .implicit_period = change.versioned.value_or(old.mariadb.implicit_period || by_column) &&
                         std::ranges::none_of(result.columns, &Column::is_row_end),
      .hash_keys = old.mariadb.hash_keys + change.hash_keys,
      .other_unique_keys = old.mariadb.other_unique_keys + change.other_unique_keys};
  if (result.mariadb.is_sequence) result.charset.clear();  // SHOW CREATE TABLE leaves it out.
  if (result.mariadb.implicit_period) {
    result.columns.push_back(PeriodColumn("row_start", false));
    result.columns.push_back(PeriodColumn("row_end", true));
  }
  const bool key_lacks_period =
      result.has_primary_key() && std::ranges::none_of(result.columns, [](const Column& column) {
        return column.in_primary_key && column.is_row_start;
      });
  for (Column& column : result.columns)
    column.in_primary_key |= column.is_row_end && key_lacks_period;
}

}  // namespace millrace::tsdb
