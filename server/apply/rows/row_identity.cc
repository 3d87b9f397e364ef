#include "server/apply/rows/row_identity.h"

#include "server/apply/rows/literals.h"
#include "server/rows/named_key.h"

namespace millrace::apply {
namespace {

std::optional<std::string> NamedKeyOf(const BoundRow& row, bool is_latest) {
  std::vector<rows::KeyPart> parts;
  for (const size_t column : row.table->locator) {
    const client::Column* value = is_latest ? row.Latest(column) : row.before[column];
    if (value == nullptr || value->is_null) return std::nullopt;
    std::string_view charset = value->is_binary() ? CharsetOfBytes(*value) : "utf8mb4";
    if (charset.empty()) charset = "binary";
    parts.push_back({value->name, value->mysql_type, charset, value->AsBytes()});
  }
  return rows::NamedKey(parts);
}

}  // namespace

BadRow ToBadRow(const BoundRow& row, std::string reason) {
  const client::Entry& entry = row.change->entry();
  BadRow bad{.table = {std::string(entry.database), std::string(entry.table)},
             .position = RoleOf(entry) == SnapshotRole::kLoaded
                             ? "snapshot"
                             : fmt::format("{}:{}", entry.file, entry.offset),
             .reason = std::move(reason)};
  for (const size_t column : row.table->locator) {
    if (const client::Column* value = row.Latest(column)) {
      rows::ShowKeyPart(bad.key, value->name, value->is_null ? "NULL" : value->text,
                        value->is_binary() && !value->is_null);
    }
  }
  const auto latest = NamedKeyOf(row, true);
  const auto old = row.operation() == Operation::kUpdate ? NamedKeyOf(row, false) : latest;
  if (!old || !latest) return bad;
  if (old != latest) bad.packed_keys.push_back(*old);
  bad.packed_keys.push_back(*latest);
  return bad;
}

}  // namespace millrace::apply
