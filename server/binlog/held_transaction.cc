#include "server/binlog/held_transaction.h"

#include "base/byte_reader.h"

namespace millrace::binlog {
namespace {

std::string Unpack(ByteReader& in) { return std::string(in.PackedBytes()); }

std::string PackText(const TextChange& change) {
  std::string out = {static_cast<char>(change.type), static_cast<char>(change.is_ddl.has_value()),
                     static_cast<char>(change.is_ddl.value_or(false))};
  AppendNullable(out, change.sql);
  AppendNullable(out, change.default_database);
  AppendNullable(out, change.database);
  AppendNullable(out, change.table);
  for (const auto* pairs : {&change.session, &change.props}) {
    AppendLittleEndian(out, pairs->size(), 4);
    for (const auto& [name, value] : *pairs) {
      AppendNullable(out, name);
      AppendNullable(out, value);
    }
  }
  for (const tsdb::TableName& name : change.further_tables) {
    AppendNullable(out, name.database);
    AppendNullable(out, name.table);
  }
  return out;
}

TextChange UnpackText(std::string_view bytes) {
  ByteReader in(bytes);
  TextChange change{.type = ChangeType{in.U8()}};
  const bool has_ddl_flag = in.U8() != 0;
  if (const bool is_ddl = in.U8() != 0; has_ddl_flag) change.is_ddl = is_ddl;
  change.sql = Unpack(in);
  change.default_database = Unpack(in);
  change.database = Unpack(in);
  change.table = in.NullableBytes();
  for (auto* pairs : {&change.session, &change.props}) {
    for (uint32_t count = in.U32(); count > 0; --count) pairs->push_back({Unpack(in), Unpack(in)});
  }
  while (!in.empty()) change.further_tables.push_back({Unpack(in), Unpack(in)});
  return change;
}

}  // namespace

void HeldTransaction::AddRows(const Event& event, rows::RowsFormat format,
                              const std::shared_ptr<const PreparedTable>& table) {
  if (table != last_table_) {
    if (last_table_ && records_.size() > 0) tables_.try_emplace(last_table_.get(), last_table_);
    last_table_ = table;
  }
  Add({.kind = RecordKind::kRows, .format = format, .place = event.place, .table = table.get()},
      event.body);
  ++changes_;
}

void HeldTransaction::AddText(const EventPlace& place, const TextChange& change) {
  Add({.kind = RecordKind::kText, .place = place}, PackText(change));
  ++changes_;
}

void HeldTransaction::AddSavepoint(const std::string& name) {
  const uint64_t previous = std::exchange(last_savepoint_, records_.size());
  Add({.kind = RecordKind::kSavepoint, .previous_savepoint = previous, .changes_before = changes_},
      name);
}

void HeldTransaction::RollBackTo(const std::string& name) {
  while (last_savepoint_ != kNoSavepoint) {
    const Record record = ReadRecord(last_savepoint_);
    const uint64_t body = last_savepoint_ + sizeof(Record);
    if (records_.Read(body, record.body_size) == name) {
      records_.Truncate(body + record.body_size);
      changes_ = record.changes_before;
      return;
    }
    last_savepoint_ = record.previous_savepoint;
  }
  Fail(ErrorKind::kCorrupt, "a transaction rolls back to a savepoint that it has not set");
}

void HeldTransaction::Clear() {
  records_.Truncate(0);
  if (!tables_.empty()) tables_.clear();
  last_savepoint_ = kNoSavepoint;
  changes_ = 0;
}

void HeldTransaction::Replay(ChangeSink& sink, rows::RowReader& reader,
                             const std::optional<EventPlace>& commit) {
  for (uint64_t offset = 0; offset < records_.size();) {
    const Record record = ReadRecord(offset);
    const std::string_view body = records_.Read(offset + sizeof(Record), record.body_size);
    offset += sizeof(Record) + record.body_size;
    EventPlace place = commit.value_or(record.place);
    place.length = record.place.length;
    if (record.kind == RecordKind::kText) sink.Text(place, UnpackText(body));
    if (record.kind != RecordKind::kRows) continue;
    try {
      reader.Start(record.table->layout, record.format, body);
      sink.Rows(place, *record.table, reader);
    } catch (const Error& error) {
      Fail(error.type(), "in the rows of {} at offset {}: {}",
           record.table->layout.name().ToString(), record.place.offset, error.what());
    }
  }
}

void HeldTransaction::Add(Record record, std::string_view body) {
  record.body_size = body.size();
  records_.Append({reinterpret_cast<const char*>(&record), sizeof(record)});
  records_.Append(body);
}

HeldTransaction::Record HeldTransaction::ReadRecord(uint64_t offset) {
  Record record;
  std::memcpy(&record, records_.Read(offset, sizeof(record)).data(), sizeof(record));
  return record;
}

}  // namespace millrace::binlog
