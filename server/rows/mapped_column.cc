#include "server/rows/mapped_column.h"

#include <algorithm>

#include "base/byte_reader.h"
#include "server/rows/field_type.h"
#include "server/rows/number_text.h"

namespace millrace::rows {
namespace {

using tsdb::ColumnType;
using Columns = std::vector<MappedColumn>;
using Selection = std::vector<MappedColumn*>;

constexpr uint64_t kMaxColumns = 4096;  // MySQL's own limit.

enum class MetadataField : uint8_t {
  kSignedness = 1,
  kDefaultCharset = 2,
  kColumnCharset = 3,
  kColumnName = 4,
  kSetLabels = 5,
  kEnumLabels = 6,
  kGeometryType = 7,
  kSimplePrimaryKey = 8,
  kPrimaryKeyWithPrefix = 9,
  kEnumAndSetDefaultCharset = 10,
  kEnumAndSetColumnCharset = 11,
  kVectorDimensions = 13,
};

uint32_t Within(uint32_t value, uint32_t low, uint32_t high, std::string_view what) {
  if (value < low || value > high) {
    Fail(ErrorKind::kCorrupt, "a table map gives {} as {}", value, what);
  }
  return value;
}

MappedColumn Make(ColumnType type, Encoding encoding, size_t size, uint32_t length = 0) {
  return {.type = type,
          .format = {.encoding = encoding, .size = static_cast<uint8_t>(size)},
          .length = length};
}

MappedColumn ReadTemporal(ColumnType type, Encoding encoding, size_t size, ByteReader& metadata) {
  const uint32_t scale = Within(metadata.U8(), 0, 6, "a number of fraction digits");
  MappedColumn column = Make(type, encoding, size + (scale + 1) / 2);
  column.format.scale = scale;
  return column;
}

MappedColumn ReadDecimal(ByteReader& metadata) {
  const uint8_t precision = metadata.U8();
  const uint8_t scale = metadata.U8();
  MappedColumn column =
      Make(ColumnType::kDecimal, Encoding::kDecimal, DecimalSize(precision, scale), precision);
  column.format.precision = precision;
  column.format.scale = scale;
  return column;
}

MappedColumn MakeString(ColumnType type, uint32_t max_bytes) {
  return Make(type, Encoding::kString, max_bytes > 255 ? 2 : 1, max_bytes);
}

// CHAR, ENUM and SET share a type code. The first byte of metadata has the real one, with two
// inverted bits of a CHAR's length in it.
MappedColumn ReadCharEnumOrSet(ByteReader& metadata) {
  const uint32_t first = metadata.U8();
  const uint32_t length = metadata.U8() | (~first & 0x30) << 4;
  switch (static_cast<FieldType>(first | 0x30)) {
    case FieldType::kString:
      return MakeString(ColumnType::kChar, length);
    case FieldType::kEnum:
      return Make(ColumnType::kEnum, Encoding::kOrdinal, Within(length, 1, 2, "an ENUM's size"));
    case FieldType::kSet:
      return Make(ColumnType::kSet, Encoding::kOrdinal, Within(length, 1, 8, "a SET's size"));
    default:
      Fail(ErrorKind::kCorrupt, "a table map gives {} as a string's type", first);
  }
}

MappedColumn ReadColumn(FieldType type, ByteReader& metadata) {
  const auto length_size = [&] { return Within(metadata.U8(), 1, 4, "the size of a length"); };
  switch (type) {
    case FieldType::kTiny:
      return Make(ColumnType::kTinyInt, Encoding::kSigned, 1);
    case FieldType::kShort:
      return Make(ColumnType::kSmallInt, Encoding::kSigned, 2);
    case FieldType::kInt24:
      return Make(ColumnType::kMediumInt, Encoding::kSigned, 3);
    case FieldType::kLong:
      return Make(ColumnType::kInt, Encoding::kSigned, 4);
    case FieldType::kLongLong:
      return Make(ColumnType::kBigInt, Encoding::kSigned, 8);
    case FieldType::kNewDecimal:
      return ReadDecimal(metadata);
    case FieldType::kFloat:
      return Make(ColumnType::kFloat, Encoding::kFloat, Within(metadata.U8(), 4, 4, "a size"));
    case FieldType::kDouble:
      return Make(ColumnType::kDouble, Encoding::kDouble, Within(metadata.U8(), 8, 8, "a size"));
    case FieldType::kBit: {
      const uint32_t odd_bits = metadata.U8();
      const uint32_t bits = Within(metadata.U8() * 8 + odd_bits, 1, 64, "a number of bits");
      return Make(ColumnType::kBit, Encoding::kBit, (bits + 7) / 8, bits);
    }
    case FieldType::kYear:
      return Make(ColumnType::kYear, Encoding::kYear, 1);
    case FieldType::kDate:
    case FieldType::kNewDate:
      return Make(ColumnType::kDate, Encoding::kDate, 3);
    case FieldType::kTime:
      return Make(ColumnType::kTime, Encoding::kOldTime, 3);
    case FieldType::kDateTime:
      return Make(ColumnType::kDateTime, Encoding::kOldDateTime, 8);
    case FieldType::kTimestamp:
      return Make(ColumnType::kTimestamp, Encoding::kOldTimestamp, 4);
    case FieldType::kTime2:
      return ReadTemporal(ColumnType::kTime, Encoding::kTime, 3, metadata);
    case FieldType::kDateTime2:
      return ReadTemporal(ColumnType::kDateTime, Encoding::kDateTime, 5, metadata);
    case FieldType::kTimestamp2:
      return ReadTemporal(ColumnType::kTimestamp, Encoding::kTimestamp, 4, metadata);
    case FieldType::kString:
      return ReadCharEnumOrSet(metadata);
    case FieldType::kVarchar:
      return MakeString(ColumnType::kVarchar, metadata.U16());
    case FieldType::kCompressedVarchar: {
      MappedColumn column = ReadColumn(FieldType::kVarchar, metadata);
      column.length = Within(column.length, 1, UINT16_MAX, "a compressed column's size") - 1;
      column.format.encoding = Encoding::kCompressed;
      return column;
    }
    case FieldType::kCompressedBlob: {
      MappedColumn column = ReadColumn(FieldType::kBlob, metadata);
      column.format.encoding = Encoding::kCompressed;
      return column;
    }
    case FieldType::kBlob: {
      constexpr ColumnType kBySize[] = {ColumnType::kTinyBlob, ColumnType::kBlob,
                                        ColumnType::kMediumBlob, ColumnType::kLongBlob};
      const uint32_t size = length_size();
      return Make(kBySize[size - 1], Encoding::kString, size);
    }
    case FieldType::kJson:
      return Make(ColumnType::kJson, Encoding::kJson, length_size());
    case FieldType::kGeometry:
      return Make(ColumnType::kGeometry, Encoding::kString, length_size());
    case FieldType::kVector:
      return Make(ColumnType::kVector, Encoding::kString, length_size());
    default:
      Fail(ErrorKind::kRefused,
           "a table map has a column of type {}, which is not one of MySQL 5.7 to 9 or MariaDB; "
           "rebuild the table with ALTER TABLE ... FORCE or filter it out",
           static_cast<int>(type));
  }
}

template <typename Predicate>
Selection Select(Columns& columns, Predicate has_type) {
  Selection selection;
  for (MappedColumn& column : columns) {
    if (has_type(column.type)) selection.push_back(&column);
  }
  return selection;
}

Selection SelectType(Columns& columns, ColumnType wanted) {
  return Select(columns, [&](ColumnType type) { return type == wanted; });
}

size_t ReadIndex(ByteReader& in, size_t count) {
  const uint64_t index = in.Packed();
  if (index >= count) {
    Fail(ErrorKind::kCorrupt, "a table map's metadata names column {} of {}", index, count);
  }
  return index;
}

// Which columns are unsigned, if `bitmap` has bits for YEAR columns or, without `counts_years`, has
// none. Empty if the bitmap does not fit that reading.
std::vector<bool> ReadSigns(std::string_view bitmap, const Columns& columns, bool counts_years) {
  size_t bit = 0;
  const auto next = [&] {
    const size_t at = bit++;
    return at / 8 < bitmap.size() && (bitmap[at / 8] & 0x80 >> at % 8) != 0;
  };
  std::vector<bool> is_unsigned;
  for (const MappedColumn& column : columns) {
    if (counts_years && column.type == ColumnType::kYear && !next()) return {};
    is_unsigned.push_back(HasSign(column.type) && next());
  }
  while (bit % 8 != 0) {
    if (next()) return {};
  }
  return bit / 8 == bitmap.size() ? is_unsigned : std::vector<bool>();
}

// Today's servers give each YEAR column a set bit. Early 8.0 releases gave it none.
void ReadSignedness(std::string_view bitmap, Columns& columns) {
  const std::vector<bool> current = ReadSigns(bitmap, columns, true);
  const std::vector<bool> early = ReadSigns(bitmap, columns, false);
  const std::vector<bool>& signs = current.empty() ? early : current;
  if (signs.empty()) Fail(ErrorKind::kCorrupt, "a table map's signs do not fit its columns");
  for (size_t index = 0; index < columns.size(); ++index) {
    if (!HasSign(columns[index].type)) continue;
    columns[index].is_unsigned = signs[index];
    columns[index].was_unsigned = early.empty() ? signs[index] : early[index];
  }
}

void ReadCollations(ByteReader& in, const Selection& columns, bool has_default) {
  const uint64_t usual = has_default ? in.Packed() : 0;
  for (MappedColumn* column : columns) column->collation = has_default ? usual : in.Packed();
  while (has_default && !in.empty()) {
    MappedColumn* exception = columns[ReadIndex(in, columns.size())];
    exception->collation = in.Packed();
  }
}

void ReadLabels(ByteReader& in, const Selection& columns) {
  for (MappedColumn* column : columns) {
    for (uint64_t left = in.Packed(); left > 0; --left) column->labels.push_back(in.PackedBytes());
  }
}

void ReadMetadataField(MetadataField field, ByteReader in, MappedColumns& mapped) {
  Columns& columns = mapped.columns;
  switch (field) {
    case MetadataField::kSignedness:
      return ReadSignedness(in.rest(), columns);
    case MetadataField::kDefaultCharset:
    case MetadataField::kColumnCharset: {
      const auto counts = [&mapped](ColumnType type) {
        return IsString(type) || type == ColumnType::kVector ||
               (mapped.of_mariadb && type == ColumnType::kGeometry);
      };
      return ReadCollations(in, Select(columns, counts), field == MetadataField::kDefaultCharset);
    }
    case MetadataField::kEnumAndSetDefaultCharset:
    case MetadataField::kEnumAndSetColumnCharset: {
      const auto counts = [](ColumnType type) {
        return type == ColumnType::kEnum || type == ColumnType::kSet;
      };
      return ReadCollations(in, Select(columns, counts),
                            field == MetadataField::kEnumAndSetDefaultCharset);
    }
    case MetadataField::kColumnName:
      for (MappedColumn& column : columns) column.name = in.PackedBytes();
      mapped.has_names = true;
      return;
    case MetadataField::kSetLabels:
      return ReadLabels(in, SelectType(columns, ColumnType::kSet));
    case MetadataField::kEnumLabels:
      return ReadLabels(in, SelectType(columns, ColumnType::kEnum));
    case MetadataField::kGeometryType:
      for (MappedColumn* column : SelectType(columns, ColumnType::kGeometry)) {
        column->geometry_type = in.Packed();
      }
      return;
    case MetadataField::kVectorDimensions:
      for (MappedColumn* column : SelectType(columns, ColumnType::kVector)) {
        column->dimensions = in.Packed();
      }
      return;
    case MetadataField::kSimplePrimaryKey:
    case MetadataField::kPrimaryKeyWithPrefix:
      while (!in.empty()) {
        columns[ReadIndex(in, columns.size())].in_key = true;
        if (field == MetadataField::kPrimaryKeyWithPrefix) in.Packed();
      }
      return;
  }
  // Other fields, such as visibility, have no bearing on rows.
}

}  // namespace

const tsdb::Charset* MappedColumn::charset() const {
  if (!collation || *collation > UINT32_MAX) return nullptr;
  return tsdb::CharsetOfCollation(static_cast<uint32_t>(*collation));
}

const tsdb::Charset* MappedColumn::CharsetFor(const tsdb::Column& column) const {
  if (column.charset.empty()) return charset();
  if (column.charset != tsdb::kEitherUtf8) return tsdb::FindCharset(column.charset);
  // Where the map does not tell, utf8mb4 reads the text of both.
  const tsdb::Charset* narrow = tsdb::FindCharset("utf8mb3");
  const bool is_narrow =
      collation ? charset() == narrow : length != 0 && length == column.length * narrow->max_bytes;
  return is_narrow ? narrow : tsdb::FindCharset("utf8mb4");
}

size_t MappedColumns::CountPossibleHashes() const {
  if (!of_mariadb) return 0;
  const auto may_be_hash = [this](const MappedColumn& column) {
    return column.type == ColumnType::kBigInt && column.is_unsigned != false &&
           (!has_names || column.name.starts_with("DB_ROW_HASH_"));
  };
  return std::find_if_not(columns.rbegin(), columns.rend(), may_be_hash) - columns.rbegin();
}

MappedColumns ParseColumns(const TableMapHead& map) {
  ByteReader in(map.columns);
  const std::string_view types = in.PackedBytes();
  if (types.empty() || types.size() > kMaxColumns) {
    Fail(ErrorKind::kCorrupt, "a table map has {} columns, not 1 to {}", types.size(), kMaxColumns);
  }
  ByteReader metadata(in.PackedBytes());
  const std::string_view nullable = in.Bytes((types.size() + 7) / 8);

  MappedColumns mapped{.has_optional_metadata = !in.empty(), .of_mariadb = map.of_mariadb};
  mapped.columns.reserve(types.size());
  for (size_t index = 0; index < types.size(); ++index) {
    mapped.columns.push_back(ReadColumn(static_cast<FieldType>(types[index]), metadata));
    mapped.columns.back().is_nullable = (nullable[index / 8] >> index % 8 & 1) != 0;
  }
  if (!metadata.empty()) Fail(ErrorKind::kCorrupt, "a table map has more metadata than columns");
  while (!in.empty()) {
    const MetadataField field{in.U8()};
    ReadMetadataField(field, ByteReader(in.PackedBytes()), mapped);
  }
  return mapped;
}

}  // namespace millrace::rows
