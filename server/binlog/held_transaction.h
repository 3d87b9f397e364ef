#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "server/binlog/change_sink.h"
#include "server/binlog/spool.h"

namespace millrace::binlog {

// The wanted changes of one transaction, still undecoded, until its outcome is known. Holding them
// means that nothing which is rolled back or cut off by a lost connection ever goes out.
class HeldTransaction {
 public:
  explicit HeldTransaction(const std::filesystem::path& spool_folder) : spool_(spool_folder) {}

  void AddRows(const Event& event, rows::RowsFormat format,
               const std::shared_ptr<const PreparedTable>& table);
  void AddText(const EventPlace& place, const TextChange& change);
  void AddSavepoint(const std::string& name);
  // Drops what was added since the latest savepoint of that name. Throws kCorrupt if there is none.
  void RollBackTo(const std::string& name);
  void Clear();

  bool has_changes() const { return changes_ > 0; }
  size_t memory() const { return spool_.memory(); }
  void MoveToDisk() { spool_.MoveToDisk(); }

  // Decodes the changes into `sink`. With `commit`, they take its offset and time.
  void Replay(ChangeSink& sink, rows::RowReader& reader, const std::optional<EventPlace>& commit);

 private:
  enum class RecordKind : uint8_t { kRows, kText, kSavepoint };

  // Stands before each body in the spool. It never outlives the process.
  struct Record {
    RecordKind kind;
    rows::RowsFormat format;
    uint64_t body_size;
    EventPlace place;
    const PreparedTable* table;
    // Savepoints are chained through the spool, since a transaction may have any number of them.
    uint64_t previous_savepoint;
    uint64_t changes_before;
  };
  static constexpr uint64_t kNoSavepoint = UINT64_MAX;

  void Add(Record record, std::string_view body);
  Record ReadRecord(uint64_t offset);

  Spool spool_;
  // Keeps the tables alive. Most transactions have one, which then needs no allocation.
  std::shared_ptr<const PreparedTable> last_table_;
  std::unordered_map<const PreparedTable*, std::shared_ptr<const PreparedTable>> tables_;
  uint64_t last_savepoint_ = kNoSavepoint;
  uint64_t changes_ = 0;
};

}  // namespace millrace::binlog
