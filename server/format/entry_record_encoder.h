#pragma once

#include <deque>
#include <map>

#include "server/format/record_encoder.h"

namespace millrace::format {

// EntryRecordEncoder is the RecordEncoder for Canal's protobuf form. Each record is one entry, as a
// `messages` field of Messages. The publisher then gathers them with Packets.
class EntryRecordEncoder : public RecordEncoder {
 public:
  EntryRecordEncoder(Setup setup, EntryOutput& output, bool keeps_markers)
      : RecordEncoder(std::move(setup), output), keeps_markers_(keeps_markers) {}

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Begin(const binlog::EventPlace& place, uint32_t thread_id) override;
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void End(const binlog::EventPlace& place, uint64_t xid) override;

 private:
  struct Table : binlog::PreparedTable {
    using PreparedTable::PreparedTable;
    std::shared_ptr<const binlog::PreparedTable> encoded;
    Target target;
  };

  // Holds the entry that the encoder wrote last.
  struct Scratch : EntryOutput {
    void Open(const binlog::Boundary& /*after*/) override {}
    char* Allocate(size_t entry_size, bool is_table_ddl) override;
    void Reach(const binlog::Boundary& /*boundary*/) override {}

    WireBuffer field;
  };

  void PassOn(const Target& target, uint32_t partition);
  void PassOnRows(Source& source, const Target& target);

  const bool keeps_markers_;
  const Target markers_ = keeps_markers_ ? TargetOf("", "") : Target();
  Scratch scratch_;
  EntryEncoder encoder_{scratch_, setup_.show_gtids};
  std::vector<uint32_t> partitions_;
  std::vector<std::string_view> rows_;
};

// Packets gathers a batch's entries into protobuf messages, each for one topic and partition and up
// to a size. The publisher's thread owns one for each open batch. It does not fail.
class Packets {
 public:
  static constexpr size_t kMostOverhead = 32;  // Of a packet around its entries.

  // `batch_id` is given only with raw entries.
  explicit Packets(std::optional<int64_t> batch_id) : batch_id_(batch_id) {}

  void Add(const BufferedRecord& entry, size_t most_bytes);
  // Returns the packets in the order they were begun. Their bodies last as long as this object.
  std::vector<BufferedRecord> Finish();

 private:
  struct Packet {
    std::string_view topic;
    uint32_t partition;
    uint32_t partitions;
    std::string bytes;  // After room for the head.
  };

  std::optional<int64_t> batch_id_;
  std::deque<Packet> packets_;
  std::map<std::pair<std::string_view, uint32_t>, Packet*> open_;
};

}  // namespace millrace::format
