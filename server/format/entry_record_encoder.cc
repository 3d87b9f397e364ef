#include "server/format/entry_record_encoder.h"

#include "proto/fields.h"

namespace millrace::format {
namespace {

// Field numbers, from proto/entry.proto and proto/packet.proto.
constexpr int kMessagesOfBatch = 2;
constexpr int kValueOfEntry = 3;
constexpr int kRowOfChange = 12;

// Splits an encoded entry into its rows, which are its last fields, and what comes before them.
struct RowsEntry {
  RowsEntry(std::string_view field, std::vector<std::string_view>& rows) {
    Fields batch(field);
    batch.Next();
    const std::string_view entry = batch.bytes();
    Fields parts(entry);
    while (parts.Next() && parts.field() != kValueOfEntry) {
    }
    const std::string_view value = parts.bytes();
    head = entry.substr(0, entry.size() - FieldSize(value.size()));
    size_t rows_size = 0;
    for (Fields change(value); change.Next();) {
      if (change.field() != kRowOfChange) continue;
      const size_t size = FieldSize(change.bytes().size());
      rows.emplace_back(change.bytes().data() + change.bytes().size() - size, size);
      rows_size += size;
    }
    change_head = value.substr(0, value.size() - rows_size);
  }

  std::string_view head;
  std::string_view change_head;
};

}  // namespace

char* EntryRecordEncoder::Scratch::Allocate(size_t entry_size, bool /*is_table_ddl*/) {
  field.Clear();
  char* out = field.Reserve(FieldSize(entry_size));
  field.Commit(out + FieldSize(entry_size));
  return out;
}

std::shared_ptr<const binlog::PreparedTable> EntryRecordEncoder::Prepare(rows::RowLayout layout) {
  auto table = std::make_shared<Table>(layout);
  table->target = TargetOf(layout);
  table->encoded = encoder_.Prepare(std::move(layout));
  return table;
}

void EntryRecordEncoder::Open(const binlog::TransactionInfo& transaction,
                              const binlog::Boundary& after) {
  OpenOutput(transaction, after);
  encoder_.Open(transaction, after);
}

void EntryRecordEncoder::Begin(const binlog::EventPlace& place, uint32_t thread_id) {
  if (!keeps_markers_) return;
  encoder_.Begin(place, thread_id);
  PassOn(markers_, markers_.route.of_statements);
}

void EntryRecordEncoder::End(const binlog::EventPlace& place, uint64_t xid) {
  if (!keeps_markers_) return;
  encoder_.End(place, xid);
  PassOn(markers_, markers_.route.of_statements);
}

void EntryRecordEncoder::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  encoder_.Text(place, change);
  const Target target = TargetOf(change.database, change.table.value_or(""));
  for (const uint32_t partition : PartitionsOf(target.route, change)) PassOn(target, partition);
}

void EntryRecordEncoder::PassOn(const Target& target, uint32_t partition) {
  const std::string_view field = scratch_.field.view();
  RequireFit(target, field.size() + Packets::kMostOverhead, "a statement");
  PutBytes(Allocate(target, partition, field.size(), 0), field);
}

void EntryRecordEncoder::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                              rows::RowReader& rows) {
  const auto& prepared = static_cast<const Table&>(table);
  const Target& target = prepared.target;
  partitions_.clear();
  // With only two captures, a std::function allocates nothing.
  std::pair<Source, const Target&> event({place, rows}, target);
  encoder_.Rows(
      place, *prepared.encoded, rows, [&] { partitions_.push_back(target.PartitionOf(rows)); },
      [this, &event] { PassOnRows(event.first, event.second); });
}

// As in Canal, hashing by row gives each row its own entry, and all keep the original header.
void EntryRecordEncoder::PassOnRows(Source& source, const Target& target) {
  rows_.clear();
  const RowsEntry entry(scratch_.field.view(), rows_);
  const size_t frame_size =
      entry.head.size() + entry.change_head.size() + 2 * kMaxFieldOverhead + Packets::kMostOverhead;
  Split(
      source, target, partitions_, frame_size, target.route.by_row ? 1 : SIZE_MAX,
      [this](uint32_t row) { return rows_[row].size(); },
      [&](uint32_t partition, std::span<const uint32_t> some, size_t size) {
        const size_t value_size = entry.change_head.size() + size - frame_size;
        const size_t entry_size = entry.head.size() + FieldSize(value_size);
        char* out = Allocate(target, partition, FieldSize(entry_size), some.size());
        out = PutBytes(PutFieldHead(out, kMessagesOfBatch, entry_size), entry.head);
        out = PutBytes(PutFieldHead(out, kValueOfEntry, value_size), entry.change_head);
        for (const uint32_t row : some) out = PutBytes(out, rows_[row]);
      });
  partitions_.clear();
}

void Packets::Add(const BufferedRecord& entry, size_t most_bytes) {
  Packet*& packet = open_[{entry.topic, entry.partition}];
  if (packet == nullptr || packet->bytes.size() + entry.body.size() > most_bytes) {
    packet = &packets_.emplace_back(
        Packet{entry.topic, entry.partition, entry.partitions, std::string(kMostOverhead, '\0')});
  }
  packet->bytes += entry.body;
}

std::vector<BufferedRecord> Packets::Finish() {
  enum : uint8_t { kBatchId = 1, kVersion = 2, kType = 3, kBody = 5, kMessagesType = 7 };
  std::vector<BufferedRecord> records;
  for (Packet& packet : packets_) {
    std::array<char, kMostOverhead> head{};
    const size_t id_size = batch_id_ ? 1 + VarintSize(*batch_id_) : 0;
    char* out = batch_id_ ? head.data() : PutNumberField(head.data(), kVersion, 1);
    out = PutNumberField(out, kType, kMessagesType);
    out = PutFieldHead(out, kBody, id_size + packet.bytes.size() - kMostOverhead);
    if (batch_id_) out = PutNumberField(out, kBatchId, *batch_id_);
    const size_t start = kMostOverhead - (out - head.data());
    std::copy(head.data(), out, &packet.bytes[start]);
    records.push_back({packet.topic, packet.partition, std::string_view(packet.bytes).substr(start),
                       packet.partitions});
  }
  return records;
}

}  // namespace millrace::format
