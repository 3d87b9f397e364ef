#include "tsdb/table_change.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "tsdb/charset.h"
#include "tsdb/fold_case.h"
#include "tsdb/mariadb_change.h"

namespace millrace::tsdb {
namespace {

using enum ColumnType;

constexpr size_t kMaxColumns = 4096;  // MySQL's own limit.
constexpr uint64_t kMaxVarcharBytes = 65535;
constexpr uint32_t kFirstWithRowId = 80030;

// A column of the table being made. Names are folded.
struct Slot {
  ColumnDefinition definition;
  std::string name;
  std::string former_name;      // Its name before the statement; a new column's own name.
  const Column* old = nullptr;  // What it was before the statement, if anything.
  bool redefined = false;
  bool has_new_default = false;  // By ALTER COLUMN.
};

using Slots = std::list<Slot>;

[[noreturn]] void FailMissing(std::string_view column) {
  throw ColumnMisfit(fmt::format("the model has no column `{}`", column));
}

Slot KeptSlot(const Column& column) {
  const std::string name = FoldCase(column.name);
  Slot slot{.definition = {column}, .name = name, .former_name = name, .old = &column};
  slot.definition.column.in_primary_key = false;
  return slot;
}

Slot DefinedSlot(const ColumnDefinition& definition, const Column* old) {
  const std::string name = FoldCase(definition.column.name);
  return {definition, name, old == nullptr ? name : FoldCase(old->name), old, true};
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

// MySQL first goes through the old columns, and drops, redefines or renames each where it stands;
// those clauses all mean the old names. Then it adds and moves columns in the order of the
// clauses, with AFTER meaning the new names.
Slots ArrangeColumns(const Table& table, const TableChange& change) {
  Slots slots;
  std::map<std::string, Slots::iterator> untouched;
  for (const Column& column : table.columns) {
    const auto slot = slots.insert(slots.end(), KeptSlot(column));
    untouched[slot->name] = slot;
  }
  const auto claim = [&](const std::string& name) {
    const auto node = untouched.extract(FoldCase(name));
    if (node.empty()) FailMissing(name);
    return node.mapped();
  };

  for (const ColumnRemoval& removal : change.removals) {
    const auto slot = claim(removal.name);
    if (removal.new_name.empty()) {
      slots.erase(slot);
    } else {
      slot->definition.column.name = removal.new_name;
      slot->name = FoldCase(removal.new_name);
    }
  }
  std::vector<Slots::iterator> places;
  for (const ColumnClause& clause : change.columns) {
    places.push_back(clause.old_name.empty() ? slots.end() : claim(clause.old_name));
    if (!clause.old_name.empty())
      *places.back() = DefinedSlot(clause.definition, places.back()->old);
  }

  for (size_t i = 0; i < change.columns.size(); ++i) {
    const ColumnClause& clause = change.columns[i];
    const Column* old = nullptr;
    if (!clause.old_name.empty()) {
      if (!clause.first && clause.after.empty()) continue;
      old = places[i]->old;
      slots.erase(places[i]);
    }
    auto place = clause.first ? slots.begin() : slots.end();
    if (!clause.after.empty()) place = std::next(FindSlot(slots, clause.after));
    slots.insert(place, DefinedSlot(clause.definition, old));
  }

  for (const ColumnSetting& setting : change.settings) {
    const auto old = untouched.find(FoldCase(setting.name));
    Slot& slot = *(old == untouched.end() ? FindSlot(slots, setting.name) : old->second);
    Column& column = slot.definition.column;
    column.invisible = setting.invisible.value_or(column.invisible);
    if (setting.default_inputs && !column.is_generated) {
      column.inputs = *setting.default_inputs;
      slot.has_new_default = true;
    }
  }
  return slots;
}

// Whether the first column is like the one that sql_generate_invisible_primary_key adds.
bool StartsWithRowId(const Table& table) {
  if (table.columns.empty()) return false;
  const Column& first = table.columns[0];
  return FoldCase(first.name) == "my_row_id" && first.type == kBigInt && first.is_unsigned &&
         first.invisible && first.auto_increment && first.in_primary_key &&
         std::ranges::count(table.columns, true, &Column::in_primary_key) == 1;
}

// In an InnoDB table without partitions, that column stays first whatever FIRST says.
void KeepRowIdFirst(const Table& table, const TableChange& change, Slots& slots) {
  if (!StartsWithRowId(table)) return;
  const auto row_id = std::ranges::find(slots, table.columns.data(), &Slot::old);
  if (row_id == slots.begin() || row_id == slots.end()) return;
  const Engine new_engine = change.engine.value_or(table.engine);
  if (table.engine == Engine::kOther || new_engine == Engine::kOther || table.partitioned) return;
  if (table.engine == Engine::kUnknown || new_engine == Engine::kUnknown) {
    Fail(ErrorKind::kInvalid, "the place of my_row_id depends on an engine that is not known");
  }
  slots.splice(slots.begin(), slots, row_id);
}

void MarkPrimaryKey(const Table& table, const TableChange& change, Slots& slots) {
  const bool declares_key =
      !change.primary_key.empty() ||
      std::ranges::any_of(slots, [](const Slot& s) { return s.definition.column.in_primary_key; });
  for (const Column& column : table.columns) {
    if (!column.in_primary_key || change.drops_primary_key) continue;
    // Key parts are matched by name, so a column that is dropped and added again stays in the key.
    const auto slot = std::ranges::find(slots, FoldCase(column.name), &Slot::former_name);
    if (slot == slots.end()) continue;
    if (declares_key) Fail(ErrorKind::kInvalid, "the model has a primary key already");
    slot->definition.column.in_primary_key = true;
  }
  for (const std::string& name : change.primary_key) {
    FindSlot(slots, name)->definition.column.in_primary_key = true;
  }
}

// An expression in the statement uses the new column names. One that the statement leaves alone
// uses the old names, and MariaDB renames the columns in it.
std::vector<std::string> ResolveInputs(const Slot& reader, const Slots& slots) {
  std::set<std::string> names;
  for (const std::string& name : reader.definition.column.inputs) names.insert(FoldCase(name));
  std::vector<std::string> inputs;
  if (names.empty()) return inputs;
  const bool is_new = reader.redefined || reader.has_new_default;
  for (const Slot& slot : slots) {
    if (&slot != &reader && names.contains(is_new ? slot.name : slot.former_name)) {
      inputs.push_back(slot.definition.column.name);
    }
  }
  return inputs;
}

// The length in characters that MySQL assumes for the old column when it picks the new one's size.
uint64_t FormerCapacity(const Column& old, bool before_80) {
  switch (old.type) {
    case kChar:
    case kVarchar:
      // 8.0 divides although the length is in characters already.
      return before_80 ? old.length : old.length / MaxBytes(old.charset);
    case kTinyBlob:
      return 0xff / MaxBytes(old.charset);
    case kBlob:
      return 0xffff / MaxBytes(old.charset);
    case kMediumBlob:
      return 0xffffff / MaxBytes(old.charset);
    case kLongBlob:
    case kJson:
      return UINT32_MAX;
    default:
      Fail(ErrorKind::kInvalid, "CONVERT TO leaves the size of column `{}` open", old.name);
  }
}

// Gives a column its character set, and the size of TEXT or BLOB that follows from that.
Column Resolve(const Slot& slot, const std::string& table_charset, bool converts, bool before_80) {
  Column column = slot.definition.column;
  if (!HasCharset(column.type)) return column;
  if (column.charset.empty() || (converts && column.charset != "binary")) {
    column.charset = table_charset;
  }
  if (column.charset.empty()) {
    Fail(ErrorKind::kInvalid, "column `{}` inherits a character set that is not known",
         column.name);
  }
  const uint64_t max_bytes = MaxBytes(column.charset);
  std::optional<uint64_t> characters = slot.definition.blob_length;
  if (column.type == kVarchar && column.length * max_bytes > kMaxVarcharBytes) {
    characters = slot.redefined ? column.length : FormerCapacity(*slot.old, before_80);
    column.length = 0;
  }
  // 8.0 goes by the old column even where the statement gives it another type.
  if (converts && !characters && column.type >= kTinyBlob && column.type <= kMediumBlob &&
      slot.old != nullptr && !(slot.redefined && before_80)) {
    characters = FormerCapacity(*slot.old, before_80);
  }
  if (characters) column.type = BlobFor(*characters * max_bytes);
  return column;
}

// Whether the change uses MariaDB's syntax, which may mean something else in a fork of MySQL.
bool NeedsMariaDb(const TableChange& change) {
  const auto is_special = [](const ColumnClause& clause) {
    const Column& column = clause.definition.column;
    return clause.conditional || clause.definition.is_versioned || column.is_row_end ||
           column.type == kUuid || column.type == kInet4 || column.type == kInet6;
  };
  return change.versioned || change.key_if_not_exists || !change.key_period.empty() ||
         std::ranges::any_of(change.columns, is_special) ||
         std::ranges::any_of(change.removals, &ColumnRemoval::if_exists);
}

Table Reshape(const Table& table, const TableChange& change, const Statement& statement,
              const std::string& database_charset) {
  if (std::max({table.columns.size(), change.columns.size(), change.primary_key.size(),
                change.settings.size()}) > kMaxColumns) {
    Fail(ErrorKind::kInvalid, "it has more than {} columns", kMaxColumns);
  }
  Slots slots = ArrangeColumns(table, change);
  if (slots.empty()) Fail(ErrorKind::kInvalid, "it leaves no columns");
  if (!IsMariaDb(statement) &&
      (statement.server_version == 0 || statement.server_version >= kFirstWithRowId)) {
    KeepRowIdFirst(table, change, slots);
  }
  MarkPrimaryKey(table, change, slots);

  Table result{.name = table.name,
               .charset = table.charset,
               .engine = change.engine.value_or(table.engine),
               .partitioned = change.partitioned.value_or(table.partitioned),
               .inputs_known = table.inputs_known || table.columns.empty()};
  if (change.charsets.size() > 1) Fail(ErrorKind::kInvalid, "its character sets conflict");
  for (const std::string& charset : change.charsets) {
    result.charset = charset.empty() ? database_charset : charset;
  }
  std::set<std::string_view> names;
  for (const Slot& slot : slots) {
    if (!names.insert(slot.name).second) {
      throw ColumnMisfit(
          fmt::format("the model has a column `{}` already", slot.definition.column.name));
    }
    Column& column = result.columns.emplace_back(Resolve(
        slot, result.charset, change.converts, IsBefore80(statement) || IsMariaDb(statement)));
    column.inputs = result.inputs_known ? ResolveInputs(slot, slots) : std::vector<std::string>();
    column.is_generated &= result.inputs_known;
  }
  return result;
}

}  // namespace

Table ApplyChange(const Table& table, const TableChange& change, const Statement& statement,
                  const std::string& database_charset) {
  if (!IsMariaDb(statement)) {
    if (NeedsMariaDb(change)) Fail(ErrorKind::kInvalid, "it has a clause that only MariaDB has");
    return Reshape(table, change, statement, database_charset);
  }
  const TableChange resolved = ResolveConditions(table, change);
  Table result = Reshape(WithoutImplicitPeriod(table), resolved, statement, database_charset);
  AddImplicitParts(table, resolved, result);
  return result;
}

}  // namespace millrace::tsdb
