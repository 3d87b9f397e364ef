#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/position.h"
#include "tsdb/history_store.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {

// Where in the binlog a version comes into force.
struct Origin {
  // The same on every server that logs the change: its GTID, else "uuid/file:offset".
  std::string identity;
  Position after;  // The boundary that follows it.
  // Of a first checkpoint in the past: where the binlog ended when its tables were read.
  std::optional<Position> read_at;
};

// Whether `earlier` is certain to be `later` or to lie before it in the same source's binlog. A
// history may hold positions of another source, and an empty GTID set is a part of any.
bool LeadsTo(const Position& earlier, const Position& later);

// What a version does to its parent.
struct Change {
  Statement statement;
  std::optional<TableName> defined;  // Set if it is a table's definition, not logged DDL.
};

// A table's definition from some place on, where no logged DDL gives it.
struct Replacement {
  TableName table;
  Statement create;
  Origin origin;
  int64_t time = 0;  // Of its position; if that has none, when it was stored.
};

// These throw kCorrupt. A first checkpoint has no change.
Change ChangeOf(const VersionRecord& record);
Origin OriginOf(const VersionRecord& record);

// One reader's walk through the schema history of a destination. Each step is durable before it
// returns. A failure of the store throws kUnavailable and leaves this object as it was.
// Not thread-safe, but many may share a store, which must outlive them.
class History {
 public:
  // Stores `schema` as a first checkpoint and stands there.
  static History Begin(HistoryStore& store, const std::string& destination, Schema schema,
                       const Origin& origin);
  // Stands at a stored version. Throws kRefused if the store lacks it or an ancestor it needs,
  // and kCorrupt if one of them is damaged.
  static History Open(HistoryStore& store, const std::string& destination,
                      const std::string& version);

  const Schema& schema() const;
  const std::string& version() const;  // A hash of the parent, the change and its identity.
  const Origin& origin() const;        // Of that version.

  // Schema::Apply and Schema::DefineTable, recorded.
  void Apply(const Statement& statement, const Origin& origin);
  void DefineTable(const TableName& name, const Statement& create, const Origin& origin);
  // The latest definition that any reader of the destination has recorded with that identity.
  std::optional<Statement> FindDefinition(const TableName& name, const std::string& identity) const;
  // The definitions that readers have recorded beyond `position`, less the operators' replacements.
  std::vector<Replacement> DefinitionsAfter(const Position& position) const;
  // DefineTable for every reader that passes `position`.
  void Replace(const TableName& name, const Statement& create, const Position& position);
  // Those of the destination at the first call, oldest first, less any that was overruled by a
  // later one at or before its position, or by a first checkpoint at that very position.
  const std::vector<Replacement>& Replacements();
  // Makes this version open without its ancestors.
  void StoreCheckpoint();

 private:
  History(HistoryStore& store, std::string destination);

  void Record(const std::string& change, const Origin& origin);

  HistoryStore* store_;
  std::string destination_;
  Schema schema_;
  std::string version_;
  Origin origin_;
  std::optional<std::vector<Replacement>> replacements_;
  size_t checkpoint_size_ = 0;  // In bytes, of the nearest checkpoint.
  size_t changes_since_checkpoint_ = 0;
};

}  // namespace millrace::tsdb
