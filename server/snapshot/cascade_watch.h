#pragma once

#include "server/snapshot/source_keys.h"
#include "server/snapshot/table_queue.h"

namespace millrace::snapshot {

// CascadeWatch finds the tables that a copy must load again because it could not repeat a cascade.
// MariaDB, and MySQL before 9.6, do not log what cascades do. A copy repeats them from the parent's
// change, which needs the rows of every table on the way, so this class also has parents loaded
// first. A Snapshotter owns it, on the stream's thread. Any call may query the source, and throw.
class CascadeWatch {
 public:
  // Tables to load again.
  struct Owed {
    std::vector<tsdb::TableName> at_once;   // Each in one piece.
    std::vector<tsdb::TableName> replaced;  // With their definitions.
  };
  // What to do about a logged delete or update.
  struct Verdict {
    bool is_outside = false;  // The filter leaves its table out.
    Owed owed;
    bool reaches_under_way = false;  // It cascades to the table that is being read.
    bool can_return = false;         // In that table; see ChunkCheck::NoteCascade.
    // For a parent outside the filter: the columns of this event that the copy needs.
    std::vector<size_t> referenced;
  };

  // The references must outlive it.
  CascadeWatch(const config::MysqlSettings& source, const binlog::DecodeOptions& options)
      : options_(options), keys_(source) {}

  // Call it for each new connection.
  void Attach(const binlog::Decoder& decoder, std::stop_token stop);

  // In these two, `queue` is null if nothing is being loaded.
  Verdict Judge(const rows::RowReader& event, const TableQueue* queue);
  // Call it before TableQueue::Follow.
  Owed Judge(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
             const TableQueue* queue);
  // Whether a change of this table can cascade in a way that even a fully loaded copy would miss.
  bool IsWatched(const tsdb::TableName& table);

  std::vector<source::ForeignKey> KeysOf(const tsdb::TableName& child) {
    return keys_.graph().Of(schema_->Fold(child));
  }
  // Serves as a TableQueue::Awaited.
  std::optional<tsdb::TableName> AwaitedBy(const tsdb::TableName& table, const TableQueue& queue);
  void NoteFinished(const tsdb::TableName& table) { again_.erase(schema_->Fold(table)); }

 private:
  // What the copy has of a table that was whole before a cascade missed it.
  enum class Remains { kAllRows, kWrongKeys };

  struct Observed {
    KeyGraph::Change change;
    bool has_values = true;  // The event has every column that foreign keys refer to.
  };

  bool Allows(const tsdb::TableName& table) const;
  const tsdb::Column* RowEndOf(const tsdb::TableName& table) const;
  bool IsHidden(const source::ForeignKey& key) const;
  bool IsAlwaysGap(const source::ForeignKey& key, bool is_first) const;
  bool LacksRows(const tsdb::TableName& table, const TableQueue& queue, bool for_update) const;
  Observed Observe(const rows::RowReader& event, KeyGraph::Columns referenced);
  std::vector<size_t> ColumnsForCopy(const rows::RowLayout& layout);
  void OweForRename(const source::KeyClauses& clauses, const std::vector<tsdb::TableName>& named,
                    const TableQueue* queue, Owed& owed);

  const binlog::DecodeOptions& options_;
  const tsdb::Schema* schema_ = nullptr;
  SourceKeys keys_;
  mutable std::map<tsdb::TableName, bool> allowed_;  // A cache, until the next DDL.
  std::map<tsdb::TableName, bool> watched_;          // A cache, for `watched_version_` of the keys.
  uint64_t watched_version_ = 0;
  std::map<tsdb::TableName, Remains> again_;  // Without an entry, a table may lack any row.
  rows::RowReader rows_;
};

}  // namespace millrace::snapshot
