#include "server/format/entry_encoder.h"

#include <array>
#include <charconv>
#include <span>
#include <utility>
#include <vector>

#include "base/error.h"
#include "proto/exact.h"
#include "server/rows/charset_decoder.h"

namespace millrace::format {
namespace {

using namespace std::string_view_literals;

// Field numbers.
namespace header {
enum : uint8_t {
  kVersion = 1,
  kFile,
  kOffset,
  kServerId,
  kEncoding,
  kTime,
  kSourceType,
  kSchema,
  kTable,
  kLength,
  kType,
  kProps,
  kGtid
};
}
namespace change {
enum : uint8_t { kTableId = 1, kType, kIsDdl = 10, kSql, kRow, kDefaultSchema = 14 };
}
namespace column {
enum : uint8_t { kIndex = 1, kSqlType, kName, kIsKey, kUpdated, kIsNull, kValue = 8, kType = 10 };
}
constexpr int kBeforeColumns = 1;
constexpr int kAfterColumns = 2;
constexpr int kThreadId = 4;
constexpr int kTransactionId = 2;
constexpr int kMysqlSource = 2;
constexpr size_t kColumnFlagsSize = 4;
constexpr std::string_view kNoNames = "\x42\x00\x4a\x00"sv;
// A frame's length is a signed 32-bit number, and a frame also holds the rest of the entry's batch.
constexpr size_t kMaxEntrySize = size_t{1900} << 20;

class Decimal {
 public:
  template <typename Integer>
  explicit Decimal(Integer number) {
    end_ = std::to_chars(text_.begin(), text_.end(), number).ptr;
  }
  std::string_view view() const { return {text_.data(), end_}; }

 private:
  std::array<char, 20> text_;
  const char* end_;
};

// The bytes of a Column message before and after its two flags and its value.
struct ColumnTemplate {
  std::array<std::string, 3> head;  // By ValueClass, since the sqlType depends on it.
  std::string tail;

  size_t SizeOf(const rows::Cell& cell) const {
    const size_t fixed =
        head[static_cast<size_t>(cell.value_class)].size() + kColumnFlagsSize + tail.size();
    return cell.value_class == rows::ValueClass::kNull ? fixed
                                                       : fixed + FieldSize(cell.text.size());
  }
};

struct EntryTable : binlog::PreparedTable {
  explicit EntryTable(rows::RowLayout row_layout) : PreparedTable(std::move(row_layout)) {
    WireBuffer fields;
    const auto take = [&fields] {
      std::string bytes(fields.view());
      fields.Clear();
      return bytes;
    };
    fields.Text(header::kSchema, layout.name().database);
    fields.Text(header::kTable, layout.name().table);
    names = take();
    columns.reserve(layout.columns().size());
    for (const rows::OutputColumn& source : layout.columns()) {
      ColumnTemplate prepared;
      for (size_t value_class = 0; value_class < prepared.head.size(); ++value_class) {
        fields.Number(column::kIndex, columns.size());
        fields.Number(column::kSqlType, int64_t{source.sql_type[value_class]});
        fields.Text(column::kName, source.name);
        fields.Number(column::kIsKey, source.is_key ? 1 : 0);
        prepared.head[value_class] = take();
      }
      fields.Text(column::kType, source.mysql_type);
      prepared.tail = take();
      columns.push_back(std::move(prepared));
    }
  }

  size_t SizeOf(std::span<const rows::Cell> image) const {
    size_t size = 0;
    for (const rows::Cell& cell : image) size += FieldSize(columns[cell.column].SizeOf(cell));
    return size;
  }

  char* Put(char* out, int field, std::span<const rows::Cell> image) const {
    for (const rows::Cell& cell : image) {
      const ColumnTemplate& prepared = columns[cell.column];
      const bool is_null = cell.value_class == rows::ValueClass::kNull;
      out = PutFieldHead(out, field, prepared.SizeOf(cell));
      out = PutBytes(out, prepared.head[static_cast<size_t>(cell.value_class)]);
      out = PutNumberField(out, column::kUpdated, cell.updated ? 1 : 0);
      out = PutNumberField(out, column::kIsNull, is_null ? 1 : 0);
      if (!is_null) out = PutBytes(PutFieldHead(out, column::kValue, cell.text.size()), cell.text);
      out = PutBytes(out, prepared.tail);
    }
    return out;
  }

  std::string names;
  std::vector<ColumnTemplate> columns;
};

}  // namespace

std::shared_ptr<const binlog::PreparedTable> EntryEncoder::Prepare(rows::RowLayout layout) {
  return std::make_shared<EntryTable>(std::move(layout));
}

void EntryEncoder::Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) {
  output_.Open(after);
  if (file_ != transaction.after.file) {
    file_ = transaction.after.file;
    version_and_file_.Clear();
    version_and_file_.Number(header::kVersion, 1);
    version_and_file_.Text(header::kFile, rows::ToUtf8(file_, "utf8mb4"));
  }
  if (exact_) NoteIdentity(transaction);
  gtid_props_.Clear();
  gtid_set_.Clear();
  if (!show_gtids_ || !transaction.after.gtids) return;
  text_.clear();
  transaction.after.gtids->AppendTo(text_);
  gtid_set_.Text(header::kGtid, text_);
  if (transaction.gtid == nullptr) return;
  const binlog::GtidEvent& event = *transaction.gtid;
  text_.clear();
  event.gtid().AppendTo(text_);
  gtid_props_.Pair(header::kProps, "curtGtid", text_);
  if (!event.gtid().mariadb) {
    gtid_props_.Pair(header::kProps, "curtGtidSn", Decimal(event.sequence_number()).view());
    gtid_props_.Pair(header::kProps, "curtGtidLct", Decimal(event.last_committed()).view());
  }
}

void EntryEncoder::NoteIdentity(const binlog::TransactionInfo& transaction) {
  const Position& after = transaction.after;
  const Gtid* gtid = transaction.gtid != nullptr ? &transaction.gtid->gtid() : nullptr;
  uint64_t number = after.offset;
  uint64_t run_start = 0;
  if (transaction.loaded != nullptr) {
    text_ = transaction.loaded->source;
    number = run_start = transaction.loaded->number;
  } else if (gtid != nullptr && !gtid->mariadb) {
    text_ = gtid->source;
    number = gtid->number;
    run_start = after.gtids ? after.gtids->RunStart(*gtid) : number;
  } else if (gtid != nullptr && after.gtids) {
    text_ = fmt::format("domain:{}", gtid->mariadb->domain);
    number = gtid->number;
  } else {
    text_ = fmt::format("{}{}/{}@{}", exact::kFileOrigin, after.server_uuid,
                        rows::ToUtf8(after.file, "utf8mb4"), after.file_created);
  }
  identity_.Clear();
  identity_.Pair(header::kProps, exact::kOrigin, text_);
  identity_.Pair(header::kProps, exact::kNumber, Decimal(number).view());
  identity_.Pair(header::kProps, exact::kRunStart, Decimal(run_start).view());
}

void EntryEncoder::Begin(const binlog::EventPlace& place, uint32_t thread_id) {
  value_.Number(kThreadId, thread_id);
  EmitMarker(place, EntryType::kBegin);
}

void EntryEncoder::End(const binlog::EventPlace& place, uint64_t xid) {
  value_.Text(kTransactionId, Decimal(xid).view());
  EmitMarker(place, EntryType::kEnd);
}

void EntryEncoder::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                        rows::RowReader& rows, const std::function<void()>& on_row,
                        const std::function<void()>& on_entry) {
  const auto& prepared = static_cast<const EntryTable&>(table);
  uint32_t count = 0;
  const auto emit = [&] {
    EmitRows(place, prepared.names, rows, std::exchange(count, 0));
    if (on_entry) on_entry();
  };
  StartRows(rows);
  for (; rows.Next(); ++count) {
    const size_t size = prepared.SizeOf(rows.before()) + prepared.SizeOf(rows.after());
    if (value_.size() + size > kMostBytesOfRows) [[unlikely]] {
      if (size > kMaxEntrySize) {
        Fail(
            ErrorKind::kRefused,
            "the entry would exceed {} MiB, which no client can take; filter out the large columns",
            kMaxEntrySize >> 20);
      }
      if (count > 0) {
        emit();
        StartRows(rows);
      }
    }
    if (on_row) on_row();
    char* out = PutFieldHead(value_.Reserve(kMaxFieldOverhead + size), change::kRow, size);
    out = prepared.Put(out, kBeforeColumns, rows.before());
    value_.Commit(prepared.Put(out, kAfterColumns, rows.after()));
  }
  emit();
}

void EntryEncoder::StartRows(const rows::RowReader& rows) {
  value_.Number(change::kTableId, rows.table_id());
  value_.Number(change::kType, static_cast<uint64_t>(binlog::TypeOf(rows.operation())));
  value_.Number(change::kIsDdl, 0);
}

void EntryEncoder::EmitRows(const binlog::EventPlace& place, std::string_view names,
                            const rows::RowReader& rows, uint32_t count) {
  StartHeader(place, names);
  header_.Number(header::kType, static_cast<uint64_t>(binlog::TypeOf(rows.operation())));
  header_.Raw(gtid_props_.view());
  header_.Pair(header::kProps, "rowsCount", Decimal(count).view());
  if (exact_ && rows.ignores_foreign_keys())
    header_.Pair(header::kProps, exact::kNoForeignKeys, "1");
  if (place.only_cascades) header_.Pair(header::kProps, exact::kOnlyCascades, "true");
  if (place.generated_later) header_.Pair(header::kProps, exact::kGeneratedLater, "true");
  Emit(EntryType::kRowData, false);
  output_.CountRows(count);
}

void EntryEncoder::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  const auto type = static_cast<uint64_t>(change.type);
  value_.Number(change::kType, type);
  if (change.is_ddl) value_.Number(change::kIsDdl, *change.is_ddl ? 1 : 0);
  value_.Text(change::kSql, change.sql);
  if (!change.default_database.empty()) {
    value_.Text(change::kDefaultSchema, change.default_database);
  }
  WireBuffer names;
  names.Text(header::kSchema, change.database);
  if (change.table) names.Text(header::kTable, *change.table);
  StartHeader(place, names.view());
  header_.Number(header::kType, type);
  header_.Raw(gtid_props_.view());
  for (const tsdb::TableName& name : change.further_tables) {
    header_.Pair(header::kProps, "furtherSchema", name.database);
    header_.Pair(header::kProps, "furtherTable", name.table);
  }
  for (const auto& [name, value] : change.session) {
    header_.Pair(header::kProps, std::string(exact::kSessionPrefix) + name, value);
  }
  for (const auto& [name, value] : change.props) header_.Pair(header::kProps, name, value);
  Emit(EntryType::kRowData, change.is_table_ddl());
}

void EntryEncoder::StartHeader(const binlog::EventPlace& place, std::string_view names) {
  constexpr std::string_view kEncoding = "UTF-8";
  constexpr size_t kOtherFields = 6 * kMaxFieldOverhead + kEncoding.size();
  char* out = header_.Reserve(version_and_file_.size() + names.size() + kOtherFields);
  out = PutBytes(out, version_and_file_.view());
  out = PutNumberField(out, header::kOffset, place.offset);
  out = PutNumberField(out, header::kServerId, place.server_id);
  out = PutBytes(PutFieldHead(out, header::kEncoding, kEncoding.size()), kEncoding);
  out = PutNumberField(out, header::kTime, place.timestamp * uint64_t{1000});
  out = PutNumberField(out, header::kSourceType, kMysqlSource);
  out = PutBytes(out, names);
  header_.Commit(PutNumberField(out, header::kLength, place.length));
  if (place.provenance == binlog::Provenance::kLogged) return;
  if (place.replacement != binlog::Replacement::kNone && exact_) {
    header_.Pair(
        header::kProps, exact::kReplacement,
        place.replacement == binlog::Replacement::kAwaited ? exact::kAwaited : exact::kFilling);
  }
  if (place.provenance == binlog::Provenance::kLoaded) {
    header_.Pair(header::kProps, exact::kSnapshot, "true");
  } else if (exact_) {
    header_.Pair(header::kProps, exact::kLoading,
                 place.provenance == binlog::Provenance::kBesideLoad ? "other" : "table");
  }
}

void EntryEncoder::EmitMarker(const binlog::EventPlace& place, EntryType type) {
  StartHeader(place, kNoNames);
  header_.Raw(gtid_props_.view());
  Emit(type, false);
}

void EntryEncoder::Emit(EntryType type, bool is_table_ddl) {
  enum : uint8_t { kHeader = 1, kEntryType, kStoreValue };
  constexpr int kMessagesField = 2;
  if (identity_.size() > 0) {
    header_.Raw(identity_.view());
    identity_.Clear();
  }
  const size_t header_size = header_.size() + gtid_set_.size();
  const size_t size = FieldSize(header_size) + 2 + FieldSize(value_.size());
  char* out = PutFieldHead(output_.Allocate(size, is_table_ddl), kMessagesField, size);
  out = PutBytes(PutFieldHead(out, kHeader, header_size), header_.view());
  out = PutBytes(out, gtid_set_.view());
  out = PutNumberField(out, kEntryType, static_cast<uint64_t>(type));
  PutBytes(PutFieldHead(out, kStoreValue, value_.size()), value_.view());
  header_.Clear();
  value_.Clear();
}

}  // namespace millrace::format
