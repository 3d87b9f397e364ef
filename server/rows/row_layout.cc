#include "server/rows/row_layout.h"

#include <algorithm>

#include "base/error.h"
#include "proto/exact.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/mapped_column.h"
#include "server/rows/selected.h"
#include "tsdb/fold_case.h"

namespace millrace::rows {
namespace {

using tsdb::ColumnType;

// The character set of a column's bytes; null if it has none or that is not known.
const tsdb::Charset* CharsetOf(const MappedColumn& mapped, const tsdb::Column& column) {
  if (column.type == ColumnType::kGeometry || column.type == ColumnType::kVector) {
    return tsdb::FindCharset("binary");
  }
  return IsString(column.type) ? mapped.CharsetFor(column) : nullptr;
}

// Describes what the map says about a column that contradicts its definition; empty if they agree.
std::string Contradiction(const MappedColumn& mapped, const tsdb::Column& column, bool has_name) {
  if (has_name && tsdb::FoldCase(mapped.name) != tsdb::FoldCase(column.name)) {
    return fmt::format("the name {}", ToUtf8(mapped.name, "utf8mb4"));
  }
  if (mapped.type != column.type) return fmt::format("the type {}", TraitsOf(mapped.type).name);
  const tsdb::Charset* charset = CharsetOf(mapped, column);
  if (charset != nullptr && mapped.charset() != nullptr && mapped.charset() != charset) {
    return fmt::format("the character set {}", mapped.charset()->name);
  }
  switch (column.type) {
    case ColumnType::kChar:
    case ColumnType::kVarchar:
      if (charset == nullptr || mapped.length == column.length * charset->max_bytes) break;
      return fmt::format("a length of {} bytes, not {}", mapped.length,
                         column.length * charset->max_bytes);
    case ColumnType::kBit:
      if (mapped.length == column.length) break;
      return fmt::format("the type bit({})", mapped.length);
    case ColumnType::kDecimal:
      if (mapped.length == column.length && mapped.format.scale == column.scale) break;
      return fmt::format("the type decimal({},{})", mapped.length, mapped.format.scale);
    case ColumnType::kDateTime:
    case ColumnType::kTimestamp:
    case ColumnType::kTime:
      if (mapped.format.scale == column.scale) break;
      return fmt::format("the type {}({})", TraitsOf(mapped.type).name, mapped.format.scale);
    default:
      break;
  }
  return "";
}

[[noreturn]] void Refuse(const tsdb::Table& table, std::string_view difference) {
  Fail(ErrorKind::kRefused, "the binlog contradicts the definition of {}: {}",
       table.name.ToString(), difference);
}

// MariaDB's table maps give only the storage of some types, so the definition supplies the rest.
void RefineType(MappedColumn& mapped, const tsdb::Column& column) {
  ValueFormat& format = mapped.format;
  const auto refine_binary = [&](uint32_t size, Encoding encoding) {
    if (mapped.type != ColumnType::kChar || mapped.length != size) return;
    mapped.type = column.type;
    format.encoding = encoding;
  };
  const auto refine_temporal = [&](std::string_view size_by_scale, Encoding encoding) {
    if (!mapped.is_old_temporal() || column.scale == 0 || column.scale > 6) return;
    format = {.encoding = encoding,
              .size = static_cast<uint8_t>(size_by_scale[column.scale] - '0'),
              .scale = static_cast<uint8_t>(column.scale)};
  };
  switch (column.type) {
    case ColumnType::kUuid:
      return refine_binary(16, Encoding::kUuid);
    case ColumnType::kInet4:
      return refine_binary(4, Encoding::kInet4);
    case ColumnType::kInet6:
      return refine_binary(16, Encoding::kInet6);
    case ColumnType::kTime:
      return refine_temporal("3445556", Encoding::kHiresTime);
    case ColumnType::kDateTime:
      return refine_temporal("5667778", Encoding::kHiresDateTime);
    case ColumnType::kTimestamp:
      return refine_temporal("4556677", Encoding::kHiresTimestamp);
    default:
      return;
  }
}

// The most hidden hash columns that the table can have. MariaDB hashes a unique key if it is asked
// to, or if the key is too long for the engine.
size_t MostHashes(const tsdb::Table& table) {
  constexpr uint64_t kShortestKeyLimit = 1000;  // MyISAM's.
  constexpr uint64_t kLargestScalar = 32;
  uint64_t bytes = 0;
  for (const tsdb::Column& column : table.columns) {
    const bool is_blob = column.type == ColumnType::kGeometry ||
                         (IsString(column.type) && column.type >= ColumnType::kTinyBlob);
    bytes += is_blob ? kShortestKeyLimit : kLargestScalar + uint64_t{4} * column.length;
  }
  const tsdb::MariaDbTraits& traits = table.mariadb;
  return size_t{traits.hash_keys} + (bytes >= kShortestKeyLimit ? traits.other_unique_keys : 0);
}

void CheckAgainstDefinition(const MappedColumns& mapped, const tsdb::Table& table) {
  const size_t hashes = std::min(mapped.CountPossibleHashes(), MostHashes(table));
  if (mapped.columns.size() < table.columns.size() ||
      mapped.columns.size() > table.columns.size() + hashes) {
    Refuse(table, fmt::format("its rows have {} columns, not {}", mapped.columns.size(),
                              table.columns.size()));
  }
  const bool has_key = table.has_primary_key();
  const bool fits_early_signs =
      std::ranges::equal(std::span(mapped.columns).first(table.columns.size()), table.columns,
                         [](const MappedColumn& logged, const tsdb::Column& column) {
                           return logged.was_unsigned != !column.is_unsigned;
                         });
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const MappedColumn& logged = mapped.columns[index];
    const tsdb::Column& column = table.columns[index];
    std::string found = Contradiction(logged, column, mapped.has_names);
    if (found.empty() && !fits_early_signs && logged.is_unsigned == !column.is_unsigned) {
      found = column.is_unsigned ? "a signed type" : "an unsigned type";
    }
    // Where there is no primary key, MySQL logs the first unique key of NOT NULL columns as one.
    if (found.empty() && mapped.has_names && has_key && logged.in_key != column.in_primary_key) {
      found = logged.in_key ? "a place in the primary key" : "no place in the primary key";
    }
    if (!found.empty()) {
      Refuse(table, fmt::format("column {} ({} {}) is logged with {}", index + 1, column.name,
                                column.type_text, found));
    }
  }
}

}  // namespace

RowLayout::RowLayout(const TableMapHead& map, const tsdb::Table& table, const TimeZone& zone,
                     const std::function<bool(std::string_view column)>& wanted, bool is_exact)
    : name_{std::string(map.database), std::string(map.table)}, zone_(zone) {
  if (!table.known()) {
    Fail(ErrorKind::kRefused, "the definition of {} is not known: {}", name_.ToString(),
         table.unknown_reason);
  }
  MappedColumns mapped = ParseColumns(map);
  const size_t shared = std::min(mapped.columns.size(), table.columns.size());
  for (size_t index = 0; map.of_mariadb && index < shared; ++index) {
    RefineType(mapped.columns[index], table.columns[index]);
  }
  CheckAgainstDefinition(mapped, table);
  may_be_mysql_5_7_ = !mapped.has_optional_metadata;

  columns_.reserve(table.columns.size());
  formats_.reserve(mapped.columns.size());
  for (size_t index = 0; index < table.columns.size(); ++index) {
    const tsdb::Column& column = table.columns[index];
    AddColumn(column, mapped.columns[index], wanted(column.name), is_exact);
  }
  for (const MappedColumn& hash : std::span(mapped.columns).subspan(table.columns.size())) {
    formats_.push_back(hash.format);
  }
}

RowLayout::RowLayout(const tsdb::Table& table, const TimeZone& zone,
                     const std::function<bool(std::string_view column)>& wanted, bool is_exact)
    : name_(table.name), zone_(zone) {
  for (const tsdb::Column& column : table.columns)
    AddColumn(column, {.format = SelectedFormat(column)}, wanted(column.name), is_exact);
}

void RowLayout::AddColumn(const tsdb::Column& column, const MappedColumn& mapped, bool wanted,
                          bool is_exact) {
  const tsdb::Charset* charset = CharsetOf(mapped, column);
  const bool is_binary = charset != nullptr && charset->name == "binary";

  ValueFormat format = mapped.format;
  format.wanted = wanted;
  std::string mysql_type = column.type_text;
  bool as_bytes = is_binary;
  if (format.wanted &&
      (format.encoding == Encoding::kString || format.encoding == Encoding::kCompressed)) {
    if (charset == nullptr) {
      Fail(ErrorKind::kRefused,
           "the character set of column {} of {} is not known; filter the column out", column.name,
           name_.ToString());
    }
    if (is_exact && !is_binary && !charset->name.starts_with("utf8") && charset->name != "latin1") {
      as_bytes = true;
      mysql_type.append(exact::kCharsetMark).append(charset->name);
    }
    format.charset = &CharsetDecoder::Named(as_bytes ? "binary" : charset->name);
  }
  if (IsInteger(column.type) && column.is_unsigned) format.encoding = Encoding::kUnsigned;
  if (column.type == ColumnType::kChar && is_binary) {
    format.encoding = Encoding::kPaddedBinary;
    format.precision = static_cast<uint8_t>(column.length);
  }
  json_columns_ += column.type == ColumnType::kJson;
  format.json_style = is_exact ? JsonStyle::kTyped : JsonStyle::kPlain;
  formats_.push_back(format);

  columns_.push_back({.name = column.name,
                      .mysql_type = std::move(mysql_type),
                      .is_key = column.in_primary_key,
                      .is_binary = as_bytes,
                      .sql_type = as_bytes ? Always(kSqlBlob) : TraitsOf(column.type).sql_type});
}

RowLayout RowLayout::Identifying(std::span<const size_t> columns) const {
  RowLayout layout;
  layout.name_ = name_;
  layout.formats_ = formats_;
  layout.json_columns_ = json_columns_;
  for (ValueFormat& format : layout.formats_) format.wanted = false;
  for (const size_t column : columns) {
    layout.formats_.at(column).wanted = true;
    layout.formats_[column].charset = &CharsetDecoder::Named("binary");
  }
  return layout;
}

RowLayout RowLayout::Only(std::span<const size_t> columns) const {
  RowLayout layout = *this;
  for (size_t column = 0; column < formats_.size(); ++column)
    layout.formats_[column].wanted &= std::ranges::count(columns, column) > 0;
  return layout;
}

void RowLayout::KeepStoredUtf8() {
  for (size_t column = 0; column < formats_.size(); ++column) {
    const CharsetDecoder*& charset = formats_[column].charset;
    if (charset != nullptr && !masks_.contains(column)) charset = &charset->WithoutRepair();
  }
}

void RowLayout::SetMask(size_t column, Mask mask) {
  OutputColumn& output = columns_[column];
  ValueFormat& format = formats_[column];
  format.json_style = JsonStyle::kPlain;
  if (const size_t mark = output.mysql_type.rfind(exact::kCharsetMark);
      output.is_binary && mark != std::string::npos) {
    format.charset =
        &CharsetDecoder::Named(output.mysql_type.substr(mark + exact::kCharsetMark.size()));
    output.is_binary = false;
  }
  const bool hashes = mask.kind == Mask::Kind::kHash;
  if (hashes || (mask.kind == Mask::Kind::kPrefix && !output.is_binary)) {
    output.mysql_type = fmt::format("varchar({})", hashes ? 64 : mask.prefix);
    output.is_binary = false;
    output.sql_type = Always(kSqlVarchar);
  }
  masks_[column] = std::move(mask);
}

}  // namespace millrace::rows
