// This file writes and reads the stored form of a Schema. docs/schema-history.md describes it.

#include <algorithm>

#include "base/error.h"
#include "tsdb/charset.h"
#include "tsdb/encoding.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {
namespace {

constexpr uint64_t kFormat = 1;

// What only MariaDB has is stored in higher bits of the `partitioned` and `auto_increment` flags.
constexpr uint32_t kHasTraits = 2;
constexpr uint32_t kRowStart = 2;
constexpr uint32_t kRowEnd = 4;

void AppendTraits(std::string& out, const MariaDbTraits& traits) {
  AppendNumber(out, traits.is_sequence);
  AppendNumber(out, traits.implicit_period);
  AppendNumber(out, traits.hash_keys);
  AppendNumber(out, traits.other_unique_keys);
}

void AppendTable(std::string& out, const Table& table) {
  AppendText(out, table.name.table);
  AppendText(out, table.unknown_reason);
  AppendText(out, table.charset);
  AppendNumber(out, static_cast<uint64_t>(table.engine));
  const bool has_traits = table.mariadb != MariaDbTraits();
  AppendNumber(out, uint32_t{table.partitioned} | (has_traits ? kHasTraits : 0));
  if (has_traits) AppendTraits(out, table.mariadb);
  AppendNumber(out, table.columns.size());
  for (const Column& column : table.columns) {
    AppendText(out, column.name);
    AppendNumber(out, static_cast<uint64_t>(column.type));
    AppendText(out, column.type_text);
    AppendText(out, column.charset);
    AppendNumber(out, column.length);
    AppendNumber(out, column.scale);
    AppendNumber(out, column.is_unsigned);
    AppendNumber(out, column.in_primary_key);
    AppendNumber(out, column.invisible);
    AppendNumber(out, uint32_t{column.auto_increment} | (column.is_row_start ? kRowStart : 0) |
                          (column.is_row_end ? kRowEnd : 0));
  }
}

// A table whose inputs are known is followed by an annex: a second table of the same name, whose
// `unknown_reason` holds the inputs. An older release keeps only the first table of each name. So
// it still reads the schema correctly, and cannot copy stale inputs into its own checkpoints.
void AppendAnnex(std::string& out, const Table& table) {
  const auto is_derived = [](const Column& c) { return c.is_generated || !c.inputs.empty(); };
  std::string annex;
  AppendNumber(annex, std::ranges::count_if(table.columns, is_derived));
  for (const Column& column : table.columns) {
    if (!is_derived(column)) continue;
    AppendText(annex, column.name);
    AppendNumber(annex, column.is_generated);
    AppendNumber(annex, column.inputs.size());
    for (const std::string& input : column.inputs) AppendText(annex, input);
  }
  AppendTable(out, {.name = table.name, .unknown_reason = std::move(annex)});
}

uint32_t ReadNumber(ByteReader& in, uint32_t max) {
  const uint64_t value = in.Packed();
  if (value > max)
    Fail(ErrorKind::kCorrupt, "a stored schema has {} where at most {} fits", value, max);
  return static_cast<uint32_t>(value);
}

bool ReadFlag(ByteReader& in) { return ReadNumber(in, 1) == 1; }

std::string ReadCharset(ByteReader& in, bool required) {
  const std::string_view name = in.PackedBytes();
  if ((required || !name.empty()) && FindCharset(name) == nullptr) {
    Fail(ErrorKind::kCorrupt, "a stored schema has an unknown character set");
  }
  return std::string(name);
}

Table ReadTable(ByteReader& in, const std::string& database) {
  Table table{.name = {database, std::string(in.PackedBytes())}};
  table.unknown_reason = in.PackedBytes();
  table.charset = ReadCharset(in, false);
  table.engine = static_cast<Engine>(ReadNumber(in, static_cast<uint32_t>(Engine::kOther)));
  const uint32_t table_flags = ReadNumber(in, kHasTraits | 1);
  table.partitioned = (table_flags & 1) != 0;
  if ((table_flags & kHasTraits) != 0) {
    table.mariadb = {.is_sequence = ReadFlag(in),
                     .implicit_period = ReadFlag(in),
                     .hash_keys = ReadNumber(in, UINT32_MAX),
                     .other_unique_keys = ReadNumber(in, UINT32_MAX)};
  }
  for (uint64_t left = in.Packed(); left > 0; --left) {
    Column& column = table.columns.emplace_back();
    column.name = in.PackedBytes();
    column.type =
        static_cast<ColumnType>(ReadNumber(in, static_cast<uint32_t>(ColumnType::kInet6)));
    column.type_text = in.PackedBytes();
    column.charset = ReadCharset(in, HasCharset(column.type));
    column.length = ReadNumber(in, UINT32_MAX);
    column.scale = ReadNumber(in, UINT32_MAX);
    column.is_unsigned = ReadFlag(in);
    column.in_primary_key = ReadFlag(in);
    column.invisible = ReadFlag(in);
    const uint32_t flags = ReadNumber(in, kRowEnd | kRowStart | 1);
    column.auto_increment = (flags & 1) != 0;
    column.is_row_start = (flags & kRowStart) != 0;
    column.is_row_end = (flags & kRowEnd) != 0;
  }
  table.columns.shrink_to_fit();  // A model may hold many thousands of tables.
  if (table.known() == table.columns.empty()) {
    Fail(ErrorKind::kCorrupt,
         "a stored table must have either columns or a reason for having none");
  }
  return table;
}

Column& ReadColumnName(ByteReader& in, Table& table) {
  const auto column = std::ranges::find(table.columns, in.PackedBytes(), &Column::name);
  if (column == table.columns.end()) {
    Fail(ErrorKind::kCorrupt, "a stored table's annex names a column that the table lacks");
  }
  return *column;
}

// Bytes after the inputs are passed over, so that a later release can add to the annex.
void ReadAnnex(ByteReader in, Table& table) {
  table.inputs_known = true;
  for (uint64_t columns = in.Packed(); columns > 0; --columns) {
    Column& column = ReadColumnName(in, table);
    column.is_generated = ReadFlag(in);
    for (uint64_t inputs = in.Packed(); inputs > 0; --inputs) {
      column.inputs.push_back(ReadColumnName(in, table).name);
    }
  }
}

}  // namespace

std::string Schema::Serialize() const {
  std::string out;
  AppendNumber(out, kFormat);
  AppendNumber(out, fold_names_);
  AppendNumber(out, complete_);
  AppendNumber(out, databases_.size());
  for (const auto& [name, database] : databases_) {
    AppendText(out, name);
    AppendText(out, database.charset);
    AppendNumber(out, database.complete);
    AppendNumber(out, database.views.size());
    for (const std::string& view : database.views) AppendText(out, view);
    const auto has_annex = [](const auto& entry) { return entry.second->inputs_known; };
    AppendNumber(out, database.tables.size() + std::ranges::count_if(database.tables, has_annex));
    for (const auto& [table_name, table] : database.tables) {
      AppendTable(out, *table);
      if (table->inputs_known) AppendAnnex(out, *table);
    }
  }
  return out;
}

Schema Schema::Deserialize(std::string_view bytes) {
  ByteReader in(bytes);
  if (const uint64_t format = in.Packed(); format != kFormat) {
    Fail(ErrorKind::kCorrupt,
         "a stored schema has format {}, not {}; use the Millrace release that wrote it", format,
         kFormat);
  }
  Schema schema(ReadFlag(in));
  schema.complete_ = ReadFlag(in);
  for (uint64_t databases = in.Packed(); databases > 0; --databases) {
    const std::string name(in.PackedBytes());
    Database& database = schema.databases_[name];
    database.charset = ReadCharset(in, false);
    database.complete = ReadFlag(in);
    for (uint64_t views = in.Packed(); views > 0; --views) database.views.emplace(in.PackedBytes());
    std::shared_ptr<Table> last;
    for (uint64_t tables = in.Packed(); tables > 0; --tables) {
      Table table = ReadTable(in, name);
      if (last != nullptr && last->name == table.name) {
        ReadAnnex(ByteReader(table.unknown_reason), *last);
      } else {
        last = std::make_shared<Table>(std::move(table));
        database.tables.emplace_hint(database.tables.end(), last->name.table, last);
      }
    }
  }
  if (!in.empty())
    Fail(ErrorKind::kCorrupt, "a stored schema has {} bytes too many", in.remaining());
  return schema;
}

}  // namespace millrace::tsdb
