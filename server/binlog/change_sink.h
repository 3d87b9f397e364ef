#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/binlog/boundary.h"
#include "server/binlog/event.h"
#include "server/binlog/gtid_event.h"
#include "server/rows/row_reader.h"
#include "tsdb/statement.h"

namespace millrace::binlog {

// ChangeType is Canal's EventType, with the same numbers.
enum class ChangeType : uint8_t {
  kInsert = 1,
  kUpdate = 2,
  kDelete = 3,
  kCreate = 4,
  kAlter = 5,
  kErase = 6,
  kQuery = 7,
  kTruncate = 8,
  kRename = 9,
  kCreateIndex = 10,
  kDropIndex = 11,
};

ChangeType TypeOf(rows::RowOperation operation);
std::string_view NameOf(ChangeType type);  // As Canal spells it.

// TextChange is a change that is delivered as SQL. An unset member is left out of the entry.
struct TextChange {
  ChangeType type = ChangeType::kQuery;
  std::optional<bool> is_ddl;
  std::string sql;
  std::string default_database;
  std::string database;
  std::optional<std::string> table;
  std::vector<tsdb::TableName> further_tables;
  std::vector<std::pair<std::string, std::string>> session;  // Variables, if `exact`.
  std::vector<std::pair<std::string, std::string>> props;    // For the header; see proto/exact.h.

  bool is_table_ddl() const { return is_ddl.value_or(false) && type != ChangeType::kQuery; }
};

// TransactionInfo is what all changes of a transaction share. It is valid until ChangeSink::Reach.
struct TransactionInfo {
  const Position& after;         // Its GTID set includes the transaction.
  const GtidEvent* gtid;         // Null if there is none.
  const Gtid* loaded = nullptr;  // Identifies a snapshot's transaction, which has no `gtid`.
};

// PreparedTable holds what is the same for all rows of a table. A sink derives from it to add more.
struct PreparedTable {
  explicit PreparedTable(rows::RowLayout row_layout) : layout(std::move(row_layout)) {}
  virtual ~PreparedTable() = default;

  rows::RowLayout layout;
};

// ChangeSink receives committed, filtered changes in binlog order. Whoever runs a Decoder owns the
// sink, and only the decoder's thread calls it. What a sink throws comes out of Decoder::Feed.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;

  virtual std::shared_ptr<const PreparedTable> Prepare(rows::RowLayout layout) {
    return std::make_shared<PreparedTable>(std::move(layout));
  }

  // Gives the sink a way to ask the source for the columns of the key that a snapshot would read a
  // table by. Definitions have only primary keys. Call it only from within Rows; it may throw.
  using KeyLookup = std::function<std::vector<std::string>(const tsdb::TableName&)>;
  virtual void SetKeyLookup(const KeyLookup& /*lookup*/) {}

  // Whether the sink wants the deletes and updates of a table that the filter leaves out.
  virtual bool WantsCascadesOf(const tsdb::TableName& /*table*/) { return false; }

  // Receives every statement, filtered out or not, after it has been applied to the schema.
  virtual void NoteStatement(const tsdb::Statement& /*statement*/,
                             const tsdb::StatementSummary& /*summary*/) {}

  // Is called before the changes of a transaction or statement. `after` is the boundary at its end.
  virtual void Open(const TransactionInfo& transaction, const Boundary& after) = 0;
  // Begin and End mark a transaction. A format that has no such markers ignores them.
  virtual void Begin(const EventPlace& /*place*/, uint32_t /*thread_id*/) {}
  // `table` comes from Prepare. Call rows.Next() to get the first row.
  virtual void Rows(const EventPlace& place, const PreparedTable& table, rows::RowReader& rows) = 0;
  virtual void Text(const EventPlace& place, const TextChange& change) = 0;
  virtual void End(const EventPlace& /*place*/, uint64_t /*xid*/) {}
  // Everything before `boundary` has been passed to the sink or filtered out.
  virtual void Reach(const Boundary& boundary) = 0;
};

}  // namespace millrace::binlog
