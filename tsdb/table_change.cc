#include "tsdb/table_change.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "proto/error.h"
#include "tsdb/charset.h"
#include "tsdb/fold_case.h"

namespace millrace::tsdb {
namespace {

using enum ColumnType;

constexpr size_t kMaxColumns = 4096;  // MySQL's own limit.
constexpr uint64_t kMaxVarcharBytes = 65535;

// A column of the table being made. Names are folded.
struct Slot {
  ColumnDefinition definition;
  std::string name;
  std::string former_name;  // Its name before the statement; a new column's own name.
};

using Slots = std::list<Slot>;

[[noreturn]] void FailMissing(std::string_view column) {
  Fail(ErrorKind::kInvalid, "the model has no column `{}`", column);
}

Slot MakeSlot(const ColumnDefinition& definition, const std::string& former_name) {
  const std::string& name = definition.column.name;
  return {definition, FoldCase(name), FoldCase(former_name.empty() ? name : former_name)};
}

Slots::iterator FindSlot(Slots& slots, const std::string& name) {
  const auto slot = std::ranges::find(slots, FoldCase(name), &Slot::name);
  if (slot == slots.end()) FailMissing(name);
  return slot;
}

uint32_t MaxBytes(const std::string& charset) { return FindCharset(charset)->max_bytes; }

ColumnType BlobFor(uint64_t bytes) {
  if (bytes < 1 << 8) return kTinyBlob;
  if (bytes < 1 << 16) return kBlob;
  return bytes < 1 << 24 ? kMediumBlob : kLongBlob;
}

// A text column that a statement does not name keeps room for as many characters as before.
ColumnDefinition Kept(const Column& column) {
  ColumnDefinition definition{column};
  definition.column.in_primary_key = false;
  if (column.type >= kTinyBlob && column.type <= kMediumBlob) {
    const int bits = 8 * (static_cast<int>(column.type) - static_cast<int>(kTinyBlob) + 1);
    definition.blob_length = ((1U << bits) - 1) / MaxBytes(column.charset);
  }
  return definition;
}

// MySQL first goes through the old columns, and drops, redefines or renames each where it stands;
// those clauses all mean the old names. Then it adds and moves columns in the order of the
// clauses, with AFTER meaning the new names.
Slots ArrangeColumns(const Table& table, const TableChange& change) {
  Slots slots;
  std::map<std::string, Slots::iterator> untouched;
  for (const Column& column : table.columns) {
    const auto slot = slots.insert(slots.end(), MakeSlot(Kept(column), ""));
    untouched[slot->name] = slot;
  }
  const auto claim = [&](const std::string& name) {
    const auto node = untouched.extract(FoldCase(name));
    if (node.empty()) FailMissing(name);
    return node.mapped();
  };

  for (const std::string& name : change.dropped_columns) slots.erase(claim(name));
  for (const auto& [old_name, new_name] : change.renamed_columns) {
    const auto slot = claim(old_name);
    slot->definition.column.name = new_name;
    slot->name = FoldCase(new_name);
  }
  std::vector<Slots::iterator> places;
  for (const ColumnClause& clause : change.columns) {
    places.push_back(clause.old_name.empty() ? slots.end() : claim(clause.old_name));
    if (!clause.old_name.empty()) *places.back() = MakeSlot(clause.definition, clause.old_name);
  }

  for (size_t i = 0; i < change.columns.size(); ++i) {
    const ColumnClause& clause = change.columns[i];
    if (!clause.old_name.empty()) {
      if (!clause.first && clause.after.empty()) continue;
      slots.erase(places[i]);
    }
    auto place = clause.first ? slots.begin() : slots.end();
    if (!clause.after.empty()) place = std::next(FindSlot(slots, clause.after));
    slots.insert(place, MakeSlot(clause.definition, clause.old_name));
  }

  for (const std::string& name : change.required_columns) {
    if (!untouched.contains(FoldCase(name))) FindSlot(slots, name);
  }
  return slots;
}

void MarkPrimaryKey(const Table& table, const TableChange& change, Slots& slots) {
  const bool declares_key =
      !change.primary_key.empty() ||
      std::ranges::any_of(slots, [](const Slot& s) { return s.definition.column.in_primary_key; });
  for (const Column& column : table.columns) {
    if (!column.in_primary_key || change.drops_primary_key) continue;
    // A key part goes by name, so a column that is dropped and added again stays in the key.
    const auto slot = std::ranges::find(slots, FoldCase(column.name), &Slot::former_name);
    if (slot == slots.end()) continue;
    if (declares_key) Fail(ErrorKind::kInvalid, "the model has a primary key already");
    slot->definition.column.in_primary_key = true;
  }
  for (const std::string& name : change.primary_key) {
    FindSlot(slots, name)->definition.column.in_primary_key = true;
  }
}

Column Resolve(ColumnDefinition definition, const std::string& table_charset, bool converts) {
  Column column = std::move(definition.column);
  if (!HasCharset(column.type)) return column;
  if (column.charset.empty() || (converts && column.charset != "binary")) {
    column.charset = table_charset;
  }
  if (column.charset.empty()) {
    Fail(ErrorKind::kInvalid, "column `{}` inherits a character set that is not known",
         column.name);
  }
  const uint64_t max_bytes = MaxBytes(column.charset);
  if (column.type == kVarchar && column.length * max_bytes > kMaxVarcharBytes) {
    definition.blob_length = std::exchange(column.length, 0);
  }
  if (definition.blob_length > 0) column.type = BlobFor(definition.blob_length * max_bytes);
  return column;
}

}  // namespace

Table ApplyChange(const Table& table, const TableChange& change,
                  const std::string& database_charset) {
  if (std::max({table.columns.size(), change.columns.size(), change.primary_key.size(),
                change.required_columns.size()}) > kMaxColumns) {
    Fail(ErrorKind::kInvalid, "it has more than {} columns", kMaxColumns);
  }
  Slots slots = ArrangeColumns(table, change);
  if (slots.empty()) Fail(ErrorKind::kInvalid, "it leaves no columns");
  MarkPrimaryKey(table, change, slots);

  Table result{.name = table.name, .charset = table.charset};
  if (change.charset) result.charset = change.charset->empty() ? database_charset : *change.charset;
  std::set<std::string_view> names;
  for (Slot& slot : slots) {
    if (!names.insert(slot.name).second) {
      Fail(ErrorKind::kInvalid, "the model has a column `{}` already", slot.definition.column.name);
    }
    result.columns.push_back(Resolve(std::move(slot.definition), result.charset, change.converts));
  }
  return result;
}

}  // namespace millrace::tsdb
