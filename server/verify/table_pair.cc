#include "server/verify/table_pair.h"

#include <algorithm>

#include "proto/sql_text.h"
#include "proto/text.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/selected.h"
#include "server/source/server_error.h"
#include "tsdb/fold_case.h"
#include "tsdb/schema.h"

namespace millrace::verify {
namespace {

load::KeyedTable ReadKeyedTable(load::RowSession& session, const tsdb::TableName& name,
                                std::string_view side) {
  constexpr int kNoSuchDatabase = 1049;
  constexpr int kNoSuchTable = 1146;
  load::RowSession::Row shown;
  try {
    shown = session
                .Query(fmt::format("SHOW CREATE TABLE {}.{}", QuoteName(name.database),
                                   QuoteName(name.table)))
                .at(0);
  } catch (const source::ServerError& error) {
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
  try {
    return {session, std::make_shared<const tsdb::Table>(std::move(model))};
  } catch (const source::ServerError&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    Fail(ErrorKind::kRefused,
         "the {}'s {} has no primary key, and no unique key of NOT NULL columns", side,
         name.ToString());
  }
}

// Equal for two parts of keys that pack alike and run the same way. Their collations may differ.
std::string KeyPartForm(const load::KeyedTable& table, size_t part) {
  using enum tsdb::ColumnType;
  const tsdb::Column& column = table.model().columns[table.key()[part]];
  const bool shows_definition = column.type == kEnum || column.type == kSet ||
                                ToLower(column.type_text).find("zerofill") != std::string::npos;
  return fmt::format("{} {} {} {} {}", static_cast<int>(rows::SelectedFormat(column).encoding),
                     column.charset, column.scale, shows_definition ? column.type_text : "",
                     table.OrderBy().find(QuoteName(column.name) + " DESC") != std::string::npos);
}

}  // namespace

TablePair TablePair::Of(load::RowSession& source, load::RowSession& target,
                        const tsdb::TableName& name, const apply::Mapping& mapping) {
  load::KeyedTable original = ReadKeyedTable(source, name, "source");
  load::KeyedTable copy = ReadKeyedTable(target, mapping.Table(name), "target");
  const std::vector<tsdb::Column>& offered = copy.model().columns;
  const auto copy_of = [&](const tsdb::Column& column) {
    return std::ranges::find(offered, tsdb::FoldCase(mapping.Column(name, column.name)),
                             [](const tsdb::Column& each) { return tsdb::FoldCase(each.name); });
  };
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
  std::vector<ComparedColumn> of_source;
  std::vector<ComparedColumn> of_target;
  std::vector<std::string> names;
  std::vector<std::string> lacking;
  for (const tsdb::Column& column : original.model().columns) {
    const std::string mapped = mapping.Column(name, column.name);
    // Each server keeps the periods of a system-versioned table by its own clock.
    if (mapped.empty() || column.is_row_start || column.is_row_end) continue;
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
  return {{source, std::move(original), std::move(of_source)},
          {target, std::move(copy), std::move(of_target)},
          std::move(names),
          std::move(lacking)};
}

std::vector<std::string> TablePair::KeyColumns() const {
  std::vector<std::string> names;
  for (const size_t column : source.table().key())
    names.push_back(source.table().model().columns[column].name);
  return names;
}

std::vector<std::string> TablePair::KeyText(std::string_view packed_key) const {
  std::vector<std::string> parts;
  for (const std::optional<std::string_view>& value : load::ValuesOf(packed_key)) {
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
