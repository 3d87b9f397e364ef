#include "client/unit.h"

#include <algorithm>

#include "base/text.h"
#include "proto/fields.h"

namespace millrace::client {
namespace {

// Hashes the key of `image` with `changes` applied: an after image may lack an unchanged column.
std::optional<uint64_t> KeyOf(uint64_t table, std::span<const Column> image,
                              std::span<const Column> changes) {
  std::optional<uint64_t> key;
  for (const Column& column : image) {
    if (!column.is_key) continue;
    const auto changed = std::ranges::find(changes, column.index, &Column::index);
    const std::string_view text = changed != changes.end() ? changed->text : column.text;
    key = HashOn(key.value_or(table), ToLower(text.substr(0, text.find_last_not_of(' ') + 1)));
  }
  return key;
}

}  // namespace

void Unit::ForEachChange(const std::function<void(const Change&)>& visit) const {
  constexpr uint64_t kRowField = 12;
  Change change;
  const auto visit_entry = [&](std::string_view bytes) {
    const Entry entry = Entry::Parse(bytes);
    if (only_row_ || entry.kind == Entry::Kind::kSql) {
      change.Reset(entry, only_row_.value_or(""));
      return visit(change);
    }
    for (Fields in(entry.body); in.Next();) {
      if (in.field() != kRowField) continue;
      change.Reset(entry, in.bytes());
      visit(change);
    }
  };
  if (spilled_) spilled_->ForEach(visit_entry);
  std::ranges::for_each(entries_, visit_entry);
}

uint64_t HashOn(uint64_t hash, std::string_view part) {
  return (hash ^ hash >> 29) * 0x9e3779b97f4a7c15 + std::hash<std::string_view>()(part);
}

WriteSet PrimaryKeysOf(const Unit& unit) {
  WriteSet set;
  unit.ForEachChange([&set](const Change& change) {
    const uint64_t table = HashOn(HashOn(0, change.database()), change.table());
    const bool inserts = change.operation() == Operation::kInsert;
    const std::optional<uint64_t> key =
        KeyOf(table, inserts ? change.after() : change.before(), {});
    set.locks.push_back({table, !key});
    if (!key) return;
    set.locks.push_back({*key});
    if (change.operation() == Operation::kUpdate) {
      set.locks.push_back({*KeyOf(table, change.before(), change.after())});
    }
  });
  return set;
}

}  // namespace millrace::client
