#include "server/verify/table_pair.h"

#include <algorithm>

#include "base/sql_text.h"
#include "base/text.h"
#include "server/mysql/server_error.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/selected.h"
#include "tsdb/fold_case.h"
#include "tsdb/schema.h"

namespace millrace::verify {
namespace {

snapshot::KeyedTable ReadKeyedTable(mysql::RowSession& session, const tsdb::TableName& name,
                                    std::string_view side) {
  constexpr int kNoSuchDatabase = 1049;
  constexpr int kNoSuchTable = 1146;
  mysql::RowSession::Row shown;
  try {
    shown = session
                .Query(fmt::format("SHOW CREATE TABLE {}.{}", QuoteName(name.database),
                                   QuoteName(name.table)))
                .at(0);
  } catch (const mysql::ServerError& error) {
    if (error.code() != kNoSuchDatabase && error.code() != kNoSuchTable) throw;
  }
  if (shown.size() != 2)  // A view has more.
    Fail(ErrorKind::kRefused, "the {} has no table {}", side, name.ToString());
  tsdb::Schema schema;
  schema.DefineTable(name, {.sql = rows::ToUtf8(shown[1], "utf8mb4"),
                            .database = name.database,
                            .server_version = session.version()});
  tsdb::Table model = *schema.Find(name);
  if (!model.known())
    Fail(ErrorKind::kRefused, "the {}'s definition of {} is not understood: {}", side,
         name.ToString(), model.unknown_reason);
  return {session, std::make_shared<const tsdb::Table>(std::move(model)),
          snapshot::Versions::kCurrent};
}

// Before 10.11, MariaDB cannot be given a row's period, so a copy has it by its own clock.
bool KeepsPeriods(const mysql::RowSession& session, const tsdb::Table& table) {
  const tsdb::Column* end = snapshot::RowEndOf(table);
  return end != nullptr && end->type == tsdb::ColumnType::kTimestamp && session.version() >= 101100;
}

// A current row ends at the highest TIMESTAMP, which depends on the version.
RowDigests HistoryOf(mysql::RowSession& session, const snapshot::KeyedTable& table,
                     std::vector<ComparedColumn> columns) {
  const std::string end = QuoteName(snapshot::RowEndOf(table.model())->name);
  columns.push_back({end});
  return {session, columns,
          fmt::format("FROM {} FOR SYSTEM_TIME ALL WHERE CAST({} AS CHAR) NOT IN "
                      "('2038-01-19 03:14:07.999999', '2106-02-07 06:28:15.999999')",
                      table.quoted_name(), end)};
}

// Equal for two parts of keys that pack alike and run the same way. Their collations may differ.
std::string KeyPartForm(const snapshot::KeyedTable& table, size_t part) {
  using enum tsdb::ColumnType;
  const tsdb::Column& column = table.model().columns[table.key()[part]];
  const bool shows_definition = column.type == kEnum || column.type == kSet ||
                                ToLower(column.type_text).find("zerofill") != std::string::npos;
  return fmt::format("{} {} {} {} {}", static_cast<int>(rows::SelectedFormat(column).encoding),
                     column.charset, column.scale, shows_definition ? column.type_text : "",
                     table.OrderBy().find(QuoteName(column.name) + " DESC") != std::string::npos);
}

}  // namespace

TablePair TablePair::Of(mysql::RowSession& source, mysql::RowSession& target,
                        const tsdb::TableName& name, const apply::Mapping& mapping) {
  snapshot::KeyedTable original = ReadKeyedTable(source, name, "source");
  snapshot::KeyedTable copy = ReadKeyedTable(target, mapping.Table(name), "target");
  const std::vector<tsdb::Column>& offered = copy.model().columns;
  const auto copy_of = [&](const tsdb::Column& column) {
    return std::ranges::find(offered, tsdb::FoldCase(mapping.Column(name, column.name)),
                             [](const tsdb::Column& each) { return tsdb::FoldCase(each.name); });
  };
  if (!original.key().empty() && copy.key().empty()) {
    Fail(ErrorKind::kRefused,
         "the target's {} has no primary key, and no unique key of NOT NULL columns",
         copy.model().name.ToString());
  }
  for (size_t part = 0; part < original.key().size(); ++part) {
    const tsdb::Column& column = original.model().columns[original.key()[part]];
    if (copy.key().size() != original.key().size() ||
        static_cast<size_t>(copy_of(column) - offered.begin()) != copy.key()[part] ||
        KeyPartForm(original, part) != KeyPartForm(copy, part)) {
      Fail(ErrorKind::kRefused,
           "the target's key is not the source's at the column {}: it needs the same columns, "
           "kinds of type, character sets and directions",
           column.name);
    }
  }
  const bool has_periods =
      snapshot::RowEndOf(original.model()) != nullptr && KeepsPeriods(target, copy.model());
  std::vector<ComparedColumn> of_source;
  std::vector<ComparedColumn> of_target;
  std::vector<std::string> names;
  std::vector<std::string> lacking;
  for (const tsdb::Column& column : original.model().columns) {
    const std::string mapped = mapping.Column(name, column.name);
    if (mapped.empty() || column.is_row_end || (column.is_row_start && !has_periods)) continue;
    const auto found = copy_of(column);
    if (found == offered.end()) {
      lacking.push_back(mapped);
      continue;
    }
    auto [left, right] = CompareAs(column, *found, source.version() == target.version());
    of_source.push_back(std::move(left));
    of_target.push_back(std::move(right));
    names.push_back(column.name);
  }
  std::optional<std::pair<RowDigests, RowDigests>> history;
  if (has_periods)
    history.emplace(HistoryOf(source, original, of_source), HistoryOf(target, copy, of_target));
  return {{source, std::move(original), std::move(of_source)},
          {target, std::move(copy), std::move(of_target)},
          std::move(names),
          std::move(lacking),
          std::move(history)};
}

std::vector<std::string> TablePair::KeyColumns() const {
  std::vector<std::string> names;
  for (const size_t column : source.table().key())
    names.push_back(source.table().model().columns[column].name);
  return names;
}

std::vector<std::string> TablePair::KeyText(std::string_view packed_key) const {
  std::vector<std::string> parts;
  for (const std::optional<std::string_view>& value : mysql::ValuesOf(packed_key)) {
    const tsdb::Column& column = source.table().model().columns[source.table().key()[parts.size()]];
    if (rows::SelectedFormat(column).encoding != rows::Encoding::kString) {
      parts.emplace_back(value.value());
    } else if (column.charset.empty() || column.charset == "binary") {
      parts.push_back("0x" + ToHex(value.value()));
    } else {
      parts.push_back(rows::ToUtf8(value.value(), column.charset));
    }
  }
  return parts;
}

}  // namespace millrace::verify
