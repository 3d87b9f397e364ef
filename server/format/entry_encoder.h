#pragma once

#include <string>

#include "server/binlog/change_sink.h"
#include "server/format/wire_buffer.h"

namespace millrace::format {

// EntryOutput takes encoded entries, each as one `messages` field of Messages. A consumer's buffer
// implements it, and only the thread that runs the encoder calls it.
class EntryOutput {
 public:
  virtual ~EntryOutput() = default;

  // The entries that follow belong to the transaction that ends at `after`.
  virtual void Open(const binlog::Boundary& after) = 0;
  // Returns room for a field with an Entry of `entry_size` bytes. Fill it before the next call.
  virtual char* Allocate(size_t entry_size, bool is_table_ddl) = 0;
  virtual void CountRows(uint32_t /*rows*/) {}  // Of the entry that was allocated last.
  virtual void Reach(const binlog::Boundary& boundary) = 0;
};

// EntryEncoder writes Canal's entries (proto/entry.proto) straight to wire bytes. A stream's reader
// thread owns it, and `output` must outlive it. It throws kRefused for a row that no client could
// take, and passes on what the RowReader or the output throws.
class EntryEncoder : public binlog::ChangeSink {
 public:
  EntryEncoder(EntryOutput& output, bool show_gtids, bool exact = false)
      : output_(output), show_gtids_(show_gtids), exact_(exact) {}

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override;
  void Begin(const binlog::EventPlace& place, uint32_t thread_id) override;
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override {
    Rows(place, table, rows, {}, {});
  }
  // The same, but calls `on_row` while `rows` is on each row, and `on_entry` after each entry. An
  // event gives several entries only if one would exceed kMostBytesOfRows.
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows, const std::function<void()>& on_row,
            const std::function<void()>& on_entry);
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void End(const binlog::EventPlace& place, uint64_t xid) override;
  void Reach(const binlog::Boundary& boundary) override { output_.Reach(boundary); }

 private:
  enum class EntryType : uint8_t { kBegin = 1, kRowData = 2, kEnd = 3 };

  void NoteIdentity(const binlog::TransactionInfo& transaction);
  // `names` are the encoded schema and table fields.
  void StartHeader(const binlog::EventPlace& place, std::string_view names);
  void StartRows(const rows::RowReader& rows);
  void EmitRows(const binlog::EventPlace& place, std::string_view names,
                const rows::RowReader& rows, uint32_t count);
  void EmitMarker(const binlog::EventPlace& place, EntryType type);
  void Emit(EntryType type, bool is_table_ddl);

  EntryOutput& output_;
  bool show_gtids_;
  bool exact_;

  // Header fields that are the same throughout a transaction.
  std::string file_;
  WireBuffer version_and_file_;
  WireBuffer gtid_props_;
  WireBuffer gtid_set_;
  WireBuffer identity_;  // Only the transaction's first entry gets these props.

  std::string text_;
  WireBuffer header_;
  WireBuffer value_;
};

}  // namespace millrace::format
