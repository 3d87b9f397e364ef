#include "server/verify/table_pair.h"

#include "base/sql_text.h"
#include "base/text.h"
#include "server/mysql/server_error.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/selected.h"
#include "server/source/live_schema.h"
#include "tsdb/schema.h"

namespace millrace::verify {
namespace {

snapshot::KeyedTable ReadKeyedTable(mysql::RowSession& session, const tsdb::TableName& name,
                                    std::string_view side) {
  mysql::RowSession::Row shown;
  try {
    shown = session.Query("SHOW CREATE TABLE " + mysql::QuoteTable(name)).at(0);
  } catch (const mysql::ServerError& error) {
    if (!error.lacks_table()) throw;
  }
  if (shown.size() != 2)  // A view has more columns.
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

// Selects past rows. A current row ends at the highest TIMESTAMP, which depends on the version.
RowDigests HistoryOf(mysql::RowSession& session, const snapshot::KeyedTable& table,
                     std::vector<ComparedColumn> columns) {
  const std::string end = QuoteName(snapshot::RowEndOf(table.model())->name);
  columns.push_back({end});
  return SelectDigests(session, columns,
                       fmt::format("FROM {} FOR SYSTEM_TIME ALL WHERE CAST({} AS CHAR) NOT IN "
                                   "('2038-01-19 03:14:07.999999', '2106-02-07 06:28:15.999999')",
                                   table.quoted_name(), end));
}

// Two key parts have the same form if they pack and sort alike, apart from their collations.
std::string KeyPartForm(const TableShape& table, size_t part) {
  using enum tsdb::ColumnType;
  const tsdb::Column& column = table.model.columns[table.key[part]];
  const bool shows_definition = column.type == kEnum || column.type == kSet ||
                                ToLower(column.type_text).find("zerofill") != std::string::npos;
  return fmt::format("{} {} {} {} {}", static_cast<int>(rows::SelectedFormat(column).encoding),
                     column.charset, column.scale, shows_definition ? column.type_text : "",
                     table.order_by.find(QuoteName(column.name) + " DESC") != std::string::npos);
}

}  // namespace

ColumnPairs ColumnPairs::Of(const TableShape& source, const TableShape& target,
                            const apply::Mapping& mapping) {
  const tsdb::TableName& name = source.model.name;

  if (!source.key.empty() && target.key.empty()) {
    Fail(ErrorKind::kRefused,
         "the target's {} has no primary key, and no unique key of NOT NULL columns",
         target.model.name.ToString());
  }
  for (size_t part = 0; part < source.key.size(); ++part) {
    const tsdb::Column& column = source.model.columns[source.key[part]];
    if (target.key.size() != source.key.size() ||
        source::FindColumn(target.model, mapping.Column(name, column.name)) !=
            &target.model.columns[target.key[part]] ||
        KeyPartForm(source, part) != KeyPartForm(target, part)) {
      Fail(ErrorKind::kRefused,
           "the target's key is not the source's at the column {}: it needs the same columns, "
           "kinds of type, character sets and directions",
           column.name);
    }
  }
  // Before 10.11, MariaDB cannot be given a row's period, so a copy takes it from its own clock.
  const tsdb::Column* end = snapshot::RowEndOf(target.model);
  ColumnPairs pairs{.has_periods = snapshot::RowEndOf(source.model) != nullptr && end != nullptr &&
                                   end->type == tsdb::ColumnType::kTimestamp &&
                                   target.server_version >= 101100};
  for (const tsdb::Column& column : source.model.columns) {
    const std::string mapped = mapping.Column(name, column.name);
    if (mapped.empty() || column.is_row_end || (column.is_row_start && !pairs.has_periods))
      continue;
    const tsdb::Column* found = source::FindColumn(target.model, mapped);
    if (found == nullptr) {
      pairs.lacking.push_back(mapped);
      continue;
    }
    auto [left, right] = CompareAs(column, *found, source.server_version == target.server_version);
    pairs.source.push_back(std::move(left));
    pairs.target.push_back(std::move(right));
    pairs.names.push_back(column.name);
  }
  return pairs;
}

TablePair TablePair::Of(mysql::RowSession& source, mysql::RowSession& target,
                        const tsdb::TableName& name, const apply::Mapping& mapping) {
  const snapshot::KeyedTable original = ReadKeyedTable(source, name, "source");
  const snapshot::KeyedTable copy = ReadKeyedTable(target, mapping.Table(name), "target");
  const ColumnPairs columns =
      ColumnPairs::Of({original.model(), original.key(), original.OrderBy(), source.version()},
                      {copy.model(), copy.key(), copy.OrderBy(), target.version()}, mapping);
  TablePair pair{.source = HashedTable::On(source, original, columns.source),
                 .target = HashedTable::On(target, copy, columns.target),
                 .columns = columns,
                 .is_versioned = snapshot::RowEndOf(original.model()) != nullptr};
  for (const size_t column : original.key()) pair.key.push_back(original.model().columns[column]);
  if (columns.has_periods)
    pair.history = {HistoryOf(source, original, columns.source),
                    HistoryOf(target, copy, columns.target)};
  return pair;
}

std::vector<std::string> TablePair::KeyText(std::string_view packed_key) const {
  std::vector<std::string> parts;
  for (const std::optional<std::string_view>& value : mysql::ValuesOf(packed_key)) {
    const tsdb::Column& column = key[parts.size()];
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
