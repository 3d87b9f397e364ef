#include "server/format/row_keys.h"

#include <algorithm>

#include "server/rows/charset_decoder.h"
#include "server/rows/named_key.h"
#include "server/rows/selected.h"
#include "tsdb/fold_case.h"

namespace millrace::format {
namespace {

std::vector<size_t> KeyColumnsOf(const rows::RowLayout& layout,
                                 const std::function<std::vector<std::string>()>& unique_key) {
  const std::span<const rows::OutputColumn> columns = layout.columns();
  std::vector<size_t> key;
  for (size_t column = 0; column < columns.size(); ++column) {
    if (columns[column].is_key) key.push_back(column);
  }
  if (!key.empty()) return key;
  for (const std::string& name : unique_key()) {
    const auto found = std::ranges::find_if(columns, [&name](const rows::OutputColumn& column) {
      return tsdb::FoldCase(column.name) == tsdb::FoldCase(name);
    });
    if (found == columns.end()) return {};
    key.push_back(found - columns.begin());
  }
  return key;
}

void MoveToRow(rows::RowReader& reader, const rows::RowReader& event, const rows::RowLayout& layout,
               size_t index) {
  reader.StartOver(event, layout);
  for (size_t row = 0; row <= index; ++row) reader.Next();
}

// A minimal after image lacks the columns that have not changed.
const rows::Cell* CellOf(const rows::RowReader& row, size_t column, bool is_latest) {
  for (const auto image : {is_latest ? row.after() : row.before(), row.before()}) {
    const auto found = std::ranges::find(image, column, &rows::Cell::column);
    if (found != image.end()) return &*found;
  }
  return nullptr;
}

// `row` has the identifying form of `layout`. Kept images have only their delivered texts.
std::optional<std::string> NamedKeyOf(const rows::RowReader& row, const rows::RowLayout& layout,
                                      std::span<const size_t> key, bool is_latest) {
  std::vector<rows::KeyPart> parts;
  for (const size_t column : key) {
    const rows::Cell* cell = CellOf(row, column, is_latest);
    if (!layout.Reveals(column) || cell == nullptr || cell->value_class == rows::ValueClass::kNull)
      return std::nullopt;
    const rows::ValueFormat& format = layout.FormatOf(column);
    std::optional<std::string> value(cell->text);
    if (format.charset != nullptr) {
      value = (row.is_kept() ? *format.charset : rows::CharsetDecoder::Named("binary"))
                  .Restore(cell->text);
    } else if (row.is_kept() && format.is_timestamp()) {
      value = rows::InUtc(cell->text, layout.zone());
    }
    if (!value) return std::nullopt;
    const rows::OutputColumn& output = layout.columns()[column];
    parts.push_back({output.name, output.mysql_type,
                     format.charset != nullptr ? format.charset->name() : "", *std::move(value)});
  }
  return rows::NamedKey(parts);
}

}  // namespace

BadRow IdentifyRow(const rows::RowReader& event, size_t index,
                   const std::function<std::vector<std::string>()>& unique_key) {
  const rows::RowLayout& layout = event.layout();
  const std::vector<size_t> key = KeyColumnsOf(layout, unique_key);
  BadRow bad{.table = {layout.name().database, layout.name().table}};
  rows::RowReader row;
  MoveToRow(row, event, layout, index);
  for (const size_t column : key) {
    const rows::Cell* cell = CellOf(row, column, true);
    if (cell == nullptr) continue;
    const rows::OutputColumn& output = layout.columns()[column];
    const bool is_null = cell->value_class == rows::ValueClass::kNull;
    rows::ShowKeyPart(bad.key, output.name, is_null ? "NULL" : cell->text,
                      output.is_binary && !is_null);
  }

  const rows::RowLayout identifying = layout.Identifying(key);
  MoveToRow(row, event, identifying, index);
  const auto latest = NamedKeyOf(row, layout, key, true);
  const auto old = event.operation() == rows::RowOperation::kUpdate
                       ? NamedKeyOf(row, layout, key, false)
                       : latest;
  if (!old || !latest) return bad;
  if (old != latest) bad.packed_keys.push_back(*old);
  bad.packed_keys.push_back(*latest);
  return bad;
}

}  // namespace millrace::format
