#include "server/apply/ddl/missing_cascade.h"

#include <algorithm>

#include "server/apply/target/target_table.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {

std::string FindMissingCascade(mysql::SqlConnection& sql, const tsdb::TableName& table,
                               const std::vector<source::ForeignKey>& keys) {
  using source::ForeignKey;
  if (std::ranges::none_of(keys, &ForeignKey::cascades)) return "";
  const std::vector<ForeignKey> declared =
      source::KeyClauses::Of({.sql = ShowCreateTable(sql, table)}, table).foreign_keys;
  for (const ForeignKey& key : keys) {
    const std::string columns = Join(key.child_columns, ", ");
    const auto is_same = [&](const ForeignKey& own) {
      return tsdb::FoldCase(Join(own.child_columns, ", ")) == tsdb::FoldCase(columns) &&
             own.on_update == key.on_update && own.on_delete == key.on_delete;
    };
    if (!key.cascades() || std::ranges::any_of(declared, is_same)) continue;
    return fmt::format(
        "the target's {} lacks the source's cascading foreign key on ({}), and would miss its "
        "changes; add that key with the same rules",
        table.ToString(), columns);
  }
  return "";
}

}  // namespace millrace::apply
