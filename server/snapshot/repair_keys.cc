#include "server/snapshot/repair_keys.h"

#include <algorithm>
#include <set>

#include "server/rows/named_key.h"
#include "server/snapshot/keyed_table.h"
#include "tsdb/fold_case.h"

namespace millrace::snapshot {
namespace {

// No event shows that a cascade has given a row another key.
bool IsMovedByCascades(const tsdb::Column& column, std::span<const source::ForeignKey> keys) {
  return std::ranges::any_of(keys, [&column](const source::ForeignKey& key) {
    return key.on_update == source::ForeignKey::Action::kCascade &&
           std::ranges::count(key.child_columns, tsdb::FoldCase(column.name)) > 0;
  });
}

}  // namespace

std::vector<std::string> KeysToRepair(std::span<const std::string> requested,
                                      const tsdb::Table& model, std::span<const size_t> key,
                                      const rows::RowLayout& layout,
                                      std::span<const source::ForeignKey> foreign_keys) {
  std::vector<const tsdb::Column*> columns;
  bool finds_rows = RowEndOf(model) == nullptr;  // A change of a versioned row makes further rows.
  for (const size_t index : key) {
    columns.push_back(&model.columns[index]);
    finds_rows &= layout.Reveals(index) && !IsMovedByCascades(model.columns[index], foreign_keys);
  }
  std::set<std::string> keys;
  for (const std::string& each : requested) {
    std::optional<std::string> packed = each;
    if (rows::IsNamedKey(each))
      packed = finds_rows ? rows::SelectedKey(each, columns) : std::nullopt;
    if (!packed) return {};
    keys.insert(*std::move(packed));
  }
  return {keys.begin(), keys.end()};
}

}  // namespace millrace::snapshot
