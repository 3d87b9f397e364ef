#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "base/spill_file.h"
#include "server/binlog/change_sink.h"

namespace millrace::binlog {

// HeldTransaction holds the wanted changes of one transaction, undecoded, until its outcome is
// known. So nothing is delivered that is then rolled back, or cut off by a lost connection. A
// Decoder or its Collector owns it, on the decoder's thread. A failure of the disk throws
// kUnavailable.
class HeldTransaction {
 public:
  // `spill_folder` must outlive it.
  explicit HeldTransaction(const std::filesystem::path& spill_folder) : records_(spill_folder) {}

  void AddRows(const Event& event, rows::RowsFormat format,
               const std::shared_ptr<const PreparedTable>& table);
  void AddText(const EventPlace& place, const TextChange& change);
  void AddSavepoint(const std::string& name);
  // Drops what was added since the latest savepoint of that name. Throws kCorrupt if there is none.
  void RollBackTo(const std::string& name);
  void Clear();

  bool has_changes() const { return changes_ > 0; }
  size_t memory() const { return records_.memory(); }
  void MoveToDisk() { records_.MoveToDisk(); }

  // Decodes the changes into `sink`. If `commit` is set, they take its offset and time. An error in
  // decoding rows names their table and offset.
  void Replay(ChangeSink& sink, rows::RowReader& reader, const std::optional<EventPlace>& commit);

 private:
  enum class RecordKind : uint8_t { kRows, kText, kSavepoint };

  // A Record precedes each body in `records_`. Only this process reads it, so it may hold pointers.
  struct Record {
    RecordKind kind;
    rows::RowsFormat format;
    uint64_t body_size;
    EventPlace place;
    const PreparedTable* table;
    // Savepoints are a linked list in `records_`, since a transaction may have any number of them.
    uint64_t previous_savepoint;
    uint64_t changes_before;
  };
  static constexpr uint64_t kNoSavepoint = UINT64_MAX;

  void Add(Record record, std::string_view body);
  Record ReadRecord(uint64_t offset);

  SpillFile records_;
  // These keep each Record::table alive. Most transactions have one table, and leave the map empty.
  std::shared_ptr<const PreparedTable> last_table_;
  std::unordered_map<const PreparedTable*, std::shared_ptr<const PreparedTable>> tables_;
  uint64_t last_savepoint_ = kNoSavepoint;
  uint64_t changes_ = 0;
};

}  // namespace millrace::binlog
