#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "server/rows/table_map.h"
#include "server/rows/type_traits.h"
#include "tsdb/charset.h"
#include "tsdb/table.h"

namespace millrace::rows {

// MappedColumn is what a table map says about one column. Its views borrow from the map.
struct MappedColumn {
  tsdb::ColumnType type = tsdb::ColumnType::kInt;
  ValueFormat format;   // RowLayout adds the sign, the character set and the padding.
  uint32_t length = 0;  // Bytes of CHAR and VARCHAR, digits of DECIMAL, bits of BIT.
  bool is_nullable = false;

  // The rest is optional metadata.
  std::optional<bool> is_unsigned;
  std::optional<bool> was_unsigned;  // The sign, if the bitmap is read as early 8.0 wrote it.
  std::optional<uint64_t> collation;
  std::string_view name;
  std::vector<std::string_view> labels;  // Of ENUM and SET, in the column's character set.
  uint64_t geometry_type = 0;
  std::optional<uint64_t> dimensions;  // Of VECTOR.
  bool in_key = false;                 // In the primary key, or a unique key that stands in for it.

  // Null without a collation, or for one that no supported server has.
  const tsdb::Charset* charset() const;
  // The character set of the bytes of `column`, a string; null if that is not known.
  const tsdb::Charset* CharsetFor(const tsdb::Column& column) const;
  bool is_old_temporal() const {
    return format.encoding >= Encoding::kOldTime && format.encoding <= Encoding::kOldTimestamp;
  }
};

struct MappedColumns {
  std::vector<MappedColumn> columns;
  bool has_optional_metadata = false;
  bool has_names = false;  // Then it has all other optional metadata too.
  bool of_mariadb = false;

  // How many trailing columns could be MariaDB's hidden hashes of unique keys.
  size_t CountPossibleHashes() const;
};

// Throws kCorrupt; kRefused for a type that is not supported.
MappedColumns ParseColumns(const TableMapHead& map);

}  // namespace millrace::rows
