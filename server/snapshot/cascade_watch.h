#pragma once

#include "server/snapshot/source_keys.h"
#include "server/snapshot/table_queue.h"

namespace millrace::snapshot {

// Before MySQL 9.6, and in MariaDB, the binlog lacks what cascades do. A copy repeats them from the
// parent's logged change, which works as long as it has the rows of every table on the way. This
// class has parents loaded first, and finds the tables that a cascade has reached by another way.
class CascadeWatch {
 public:
  // Tables to load again.
  struct Owed {
    std::vector<tsdb::TableName> at_once;   // Each in one piece.
    std::vector<tsdb::TableName> replaced;  // With their definitions.
  };
  // What a logged delete or update calls for.
  struct Verdict {
    bool is_outside = false;  // The filter leaves its table out.
    Owed owed;
    bool reaches_under_way = false;
    bool can_return = false;  // There; see ChunkCheck::NoteCascade.
    // Of a parent outside the filter: the columns that the copy needs of this event.
    std::vector<size_t> referenced;
  };

  // The references must outlive it.
  CascadeWatch(const config::MysqlSettings& source, const binlog::DecodeOptions& options)
      : options_(options), keys_(source) {}

  // For one connection. This and the other calls may read from the source.
  void Attach(const binlog::Decoder& decoder, std::stop_token stop);

  // In these, `agenda` is null if nothing is being loaded.
  Verdict Judge(const rows::RowReader& event, const TableQueue* queue);
  // Call it before the agenda follows the statement.
  Owed Judge(const tsdb::Statement& statement, const tsdb::StatementSummary& summary,
             const TableQueue* queue);
  // Whether a change of this table can cascade into the copy while nothing is being loaded, in a
  // way that the copy does not see by itself.
  bool IsWatched(const tsdb::TableName& table);

  std::vector<source::ForeignKey> KeysOf(const tsdb::TableName& child) {
    return keys_.graph().Of(keys_.Fold(child));
  }
  // As TableQueue::Awaited.
  std::optional<tsdb::TableName> AwaitedBy(const tsdb::TableName& table, const TableQueue& queue);
  void NoteFinished(const tsdb::TableName& table) { again_.erase(keys_.Fold(table)); }

 private:
  // What the copy has of a table that was whole before a cascade missed it.
  enum class Remains { kAllRows, kWrongKeys };

  struct Observed {
    KeyGraph::Change change;
    bool has_values = true;  // Of all that the table's keys refer to.
  };

  bool Allows(const tsdb::TableName& table) const;
  const tsdb::Column* RowEndOf(const tsdb::TableName& table) const;
  bool IsHidden(const source::ForeignKey& key) const;
  bool IsAlwaysGap(const source::ForeignKey& key, bool is_first) const;
  bool LacksRows(const tsdb::TableName& table, const TableQueue& queue, bool for_update) const;
  bool ReachesCopy(const tsdb::TableName& table, const KeyGraph::IsGap& is_gap);
  Observed Observe(const rows::RowReader& event, KeyGraph::Columns referenced);
  std::vector<size_t> ColumnsForCopy(const rows::RowLayout& layout);
  void OweForRename(const source::KeyClauses& clauses, const std::vector<tsdb::TableName>& named,
                    const TableQueue* queue, Owed& owed);

  const binlog::DecodeOptions& options_;
  const tsdb::Schema* schema_ = nullptr;
  SourceKeys keys_;
  mutable std::map<tsdb::TableName, bool> allowed_;  // Until the next DDL.
  std::map<tsdb::TableName, bool> watched_;          // For one version of the keys.
  uint64_t watched_version_ = 0;
  std::map<tsdb::TableName, Remains> again_;  // Without an entry, a table may lack any row.
  rows::RowReader rows_;
};

}  // namespace millrace::snapshot
