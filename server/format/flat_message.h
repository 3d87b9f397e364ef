#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/binlog/change_sink.h"
#include "server/format/wire_buffer.h"

namespace millrace::format {

// FlatTable caches, for one thread, the parts of a flat message that depend on the table alone.
class FlatTable : public binlog::PreparedTable {
 public:
  explicit FlatTable(rows::RowLayout row_layout);

 private:
  friend class FlatMessage;

  // The members that describe the columns, as of the last row of the last event.
  struct Description {
    std::vector<std::pair<uint16_t, int32_t>> sql_types;  // By column.
    std::string before_old;
    std::string after_old;
  };

  const Description& Describe(const std::vector<std::pair<uint16_t, int32_t>>& sql_types) const;

  std::string database_;            // Quoted for JSON.
  std::vector<std::string> names_;  // Quoted, and each followed by a colon.
  mutable Description described_;
};

// FlatMessage holds one change as pieces of Canal's flat JSON, so that any of its rows can be
// written as a message. An encoder owns it, on one thread. Only the RowReader or a callback throws.
class FlatMessage {
 public:
  explicit FlatMessage(bool show_gtids) : show_gtids_(show_gtids) {}

  // A message's `id` counts these calls.
  void Open(const binlog::TransactionInfo& transaction);

  // Reads the rows of an event, and calls `on_row` while `reader` is on each. After the last row,
  // and whenever it holds kMostBytesOfRows, it calls `write(count)` and then forgets those rows.
  template <typename Clock, typename OnRow, typename Write>
  void ReadRows(const binlog::EventPlace& place, const FlatTable& table, rows::RowReader& reader,
                const Clock& now_ms, const OnRow& on_row, const Write& write) {
    table_ = &table;
    changed_.assign(table.names_.size(), false);
    for (bool has_row = reader.Next(); has_row;) {
      ClearRows();
      for (; has_row && data_.size() + old_.size() < kMostBytesOfRows; has_row = reader.Next()) {
        AddRow(reader);
        on_row();
      }
      FinishRows(place, reader.operation(), now_ms());
      write(ends_.size() - 1);
    }
  }
  void SetText(const binlog::EventPlace& place, const binlog::TextChange& change, int64_t now_ms);

  // A message's size is that of the frame and of each of its rows.
  size_t frame_size() const { return frame_size_; }
  size_t SizeOf(uint32_t row) const;
  // Writes a message with these rows, or with none after SetText. Returns the end of what it wrote.
  char* Write(char* out, std::span<const uint32_t> rows) const;

 private:
  struct RowEnd {
    size_t data = 0;
    size_t old = 0;
  };

  void ClearRows();
  void AddRow(const rows::RowReader& reader);
  void FinishRows(const binlog::EventPlace& place, rows::RowOperation operation, int64_t now_ms);
  void AppendOrigin(std::string_view database, const binlog::EventPlace& place, bool is_ddl);
  void AppendEnding(binlog::ChangeType type, int64_t now_ms);

  const bool show_gtids_;
  std::string gtids_;
  int64_t id_ = 0;

  const FlatTable* table_ = nullptr;
  std::vector<bool> changed_;
  std::vector<std::pair<uint16_t, int32_t>> sql_types_;
  // The objects of the rows, each followed by a comma.
  WireBuffer data_;
  WireBuffer old_;
  std::vector<RowEnd> ends_;  // Its first item is where the first row starts.
  WireBuffer middle_;         // Between the lists "data" and "old".
  WireBuffer ending_;
  size_t frame_size_ = 0;
};

int64_t NowInMilliseconds();

}  // namespace millrace::format
