#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/rows/mask.h"
#include "server/rows/table_map.h"
#include "server/rows/time_zone.h"
#include "server/rows/value_format.h"
#include "tsdb/table.h"

namespace millrace::rows {

struct MappedColumn;

// ValueClass picks which of a column's java.sql.Types codes a value takes.
enum class ValueClass : uint8_t {
  kPlain,
  kWide,  // An unsigned integer whose top bit is set.
  kNull,
};

// OutputColumn is what all delivered values of one column have in common.
struct OutputColumn {
  std::string name;
  std::string mysql_type;
  bool is_key = false;
  bool is_binary = false;                // Its text holds one code point per byte.
  std::array<int32_t, 3> sql_type = {};  // Indexed by ValueClass.
};

// RowLayout says how to decode a table's rows. It is a table map that has been checked against the
// table's definition. It is a value that does not change once its masks are set, usually inside a
// binlog::PreparedTable. Any thread may then read it.
class RowLayout {
 public:
  // Columns for which `wanted` is false are skipped undecoded. `is_exact` gives the values of
  // proto/exact.h. No argument is borrowed. Throws kCorrupt if the map is damaged, and kRefused,
  // naming the difference, if its columns, types, sizes or optional metadata contradict `table`.
  RowLayout(const TableMapHead& map, const tsdb::Table& table, const TimeZone& zone,
            const std::function<bool(std::string_view column)>& wanted, bool is_exact = false);

  // For rows that come from a SELECT of SelectedForm(), not from the binlog.
  RowLayout(const tsdb::Table& table, const TimeZone& zone,
            const std::function<bool(std::string_view column)>& wanted, bool is_exact);

  // A layout of only these columns, whose texts are equal exactly when the stored values are.
  RowLayout Identifying(std::span<const size_t> columns) const;
  // A layout of only those of `columns` that this one wants.
  RowLayout Only(std::span<const size_t> columns) const;
  bool Wants(size_t column) const { return formats_[column].wanted; }
  JsonStyle JsonStyleOf(size_t column) const { return formats_[column].json_style; }
  const ValueFormat& FormatOf(size_t column) const { return formats_[column]; }
  // Whether the column is wanted, and has no mask.
  bool Reveals(size_t column) const { return Wants(column) && !masks_.contains(column); }
  const TimeZone& zone() const { return zone_; }

  // A hash, or a prefix of text, changes the column's delivered type to VARCHAR.
  void SetMask(size_t column, Mask mask);
  // For a `copy` subscription: unmasked UTF-8 columns give their stored bytes, even if ill-formed.
  void KeepStoredUtf8();

  // The table's name, as the table map spells it.
  const tsdb::TableName& name() const { return name_; }
  // All of the table's columns, wanted or not.
  std::span<const OutputColumn> columns() const { return columns_; }

 private:
  friend class RowReader;

  RowLayout() = default;
  void AddColumn(const tsdb::Column& column, const MappedColumn& mapped, bool wanted,
                 bool is_exact);

  tsdb::TableName name_;
  std::vector<OutputColumn> columns_;
  std::vector<ValueFormat> formats_;  // One for each column of the map.
  std::map<size_t, Mask> masks_;
  TimeZone zone_;
  size_t json_columns_ = 0;
  bool may_be_mysql_5_7_ = false;
};

}  // namespace millrace::rows
