#include "server/rows/table_map.h"

#include <algorithm>
#include <span>

#include "base/byte_reader.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/mapped_column.h"

namespace millrace::rows {
namespace {

using tsdb::ColumnType;

std::string_view ReadName(ByteReader& in) {
  const std::string_view name = in.PackedBytes();
  if (in.U8() != 0 || !IsUtf8(name)) Fail(ErrorKind::kCorrupt, "a table map has a malformed name");
  return name;
}

// The labels of an ENUM or SET, quoted as SHOW CREATE TABLE quotes them.
std::string LabelList(const MappedColumn& column, std::string_view charset) {
  constexpr std::string_view kSpecial("'\\\n\r\0", 5);
  constexpr std::string_view kEscapes[] = {"''", "\\\\", "\\n", "\\r", "\\0"};
  std::string list;
  for (const std::string_view label : column.labels) {
    list += list.empty() ? "'" : ",'";
    for (const char& byte : ToUtf8(label, charset)) {
      const size_t at = kSpecial.find(byte);
      list += at == std::string_view::npos ? std::string_view(&byte, 1) : kEscapes[at];
    }
    list += '\'';
  }
  return list;
}

std::string TypeText(const MappedColumn& mapped, const tsdb::Column& column) {
  std::string name(TraitsOf(column.type).name);
  const bool is_binary = column.charset == "binary";
  switch (column.type) {
    case ColumnType::kDecimal:
      return fmt::format("decimal({},{})", column.length, column.scale);
    case ColumnType::kBit:
      return fmt::format("bit({})", column.length);
    case ColumnType::kChar:
      return fmt::format("{}({})", is_binary ? "binary" : name, column.length);
    case ColumnType::kVarchar:
      return fmt::format("{}({})", is_binary ? "varbinary" : name, column.length);
    case ColumnType::kTinyBlob:
    case ColumnType::kBlob:
    case ColumnType::kMediumBlob:
    case ColumnType::kLongBlob:
      return is_binary ? name : name.substr(0, name.find("blob")) + "text";
    case ColumnType::kEnum:
    case ColumnType::kSet:
      return fmt::format("{}({})", name, LabelList(mapped, column.charset));
    case ColumnType::kGeometry: {
      constexpr const char* kShapes[] = {"geometry",     "point",         "linestring",
                                         "polygon",      "multipoint",    "multilinestring",
                                         "multipolygon", "geomcollection"};
      return mapped.geometry_type < std::size(kShapes) ? kShapes[mapped.geometry_type] : name;
    }
    case ColumnType::kVector:
      return mapped.dimensions ? fmt::format("vector({})", *mapped.dimensions) : name;
    default:
      return column.scale > 0 ? fmt::format("{}({})", name, column.scale) : name;
  }
}

// MariaDB logs UUID, INET4 and INET6 as BINARY, and times in its old format without their scale.
bool HidesItsType(const MappedColumn& column) {
  const bool may_be_uuid_or_address = column.type == ColumnType::kChar &&
                                      column.charset() == tsdb::FindCharset("binary") &&
                                      (column.length == 4 || column.length == 16);
  return may_be_uuid_or_address || column.is_old_temporal();
}

}  // namespace

TableMapHead ParseTableMapHead(std::string_view body) {
  ByteReader in(body);
  const uint64_t table_id = in.LittleEndian(6);
  in.Skip(2);  // Flags.
  return {
      .table_id = table_id, .database = ReadName(in), .table = ReadName(in), .columns = in.rest()};
}

std::optional<tsdb::Table> TableFromMetadata(const TableMapHead& map) {
  const MappedColumns mapped = ParseColumns(map);
  const size_t hashes = mapped.CountPossibleHashes();
  if (!mapped.has_names || hashes == mapped.columns.size() ||
      (map.of_mariadb && std::ranges::any_of(mapped.columns, HidesItsType))) {
    return std::nullopt;
  }

  tsdb::Table table{.name = {std::string(map.database), std::string(map.table)}};
  table.mariadb.hash_keys = static_cast<uint32_t>(hashes);
  for (const MappedColumn& each : std::span(mapped.columns).first(mapped.columns.size() - hashes)) {
    tsdb::Column column{.name = ToUtf8(each.name, "utf8mb4"),
                        .type = each.type,
                        .length = each.length,
                        .scale = each.format.scale,
                        .is_unsigned = each.is_unsigned.value_or(false),
                        .in_primary_key = each.in_key};
    const bool has_labels = each.format.encoding == Encoding::kOrdinal;
    if (has_labels && !each.collation) {
      column.charset = "utf8mb4";  // Early 8.0 releases do not log it.
    } else if (has_labels || IsString(each.type)) {
      const tsdb::Charset* charset = each.charset();
      if (charset == nullptr) {
        Fail(ErrorKind::kRefused, "column {} of {} has collation {}, which is not one of MySQL's",
             column.name, table.name.ToString(), each.collation.value_or(0));
      }
      column.charset = charset->name;
      column.length /= charset->max_bytes;
    }
    column.type_text = TypeText(each, column) + (column.is_unsigned ? " unsigned" : "");
    table.columns.push_back(std::move(column));
  }
  return table;
}

}  // namespace millrace::rows
