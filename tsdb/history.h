#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/position.h"
#include "tsdb/history_store.h"
#include "tsdb/schema.h"

namespace millrace::tsdb {

// Origin says where in the binlog a schema version takes effect.
struct Origin {
  // The same on every server that logs the change: its GTID, else "uuid/file:offset".
  std::string identity;
  Position after;  // The boundary that follows it.
  // Set for a first checkpoint at an earlier position: the binlog's end when its tables were read.
  std::optional<Position> read_at;
};

// Whether `earlier` is certain to be at or before `later` in the same source's binlog. The source
// is checked because a history may hold another's positions, and any GTID set covers an empty one.
bool LeadsTo(const Position& earlier, const Position& later);

// Change is what turns a version's parent into that version.
struct Change {
  Statement statement;
  std::optional<TableName> defined;  // Set if it is a table's definition, not logged DDL.
};

// Replacement is a table's definition from some position on, which no logged DDL gives.
struct Replacement {
  TableName table;
  Statement create;
  Origin origin;
  int64_t time = 0;  // The time of its position, or else the time when it was stored.
};

// These throw kCorrupt. A first checkpoint has no change.
Change ChangeOf(const VersionRecord& record);
Origin OriginOf(const VersionRecord& record);

// History follows a destination's schema along the binlog, and stores each change as a new version
// before it returns. Each reader owns one and calls it from one thread. Many may share a store,
// which must outlive them. If the store throws, this object stays as it was.
class History {
 public:
  // Stores `schema` as a first checkpoint, and returns a history at that version.
  static History Begin(HistoryStore& store, const std::string& destination, Schema schema,
                       const Origin& origin);
  // Returns a history at a stored version. Throws kRefused if the store lacks that version or an
  // ancestor that it needs, and kCorrupt if one of them is damaged.
  static History Open(HistoryStore& store, const std::string& destination,
                      const std::string& version);

  const Schema& schema() const { return schema_; }
  // A hash of the parent, the change and its identity.
  const std::string& version() const { return version_; }
  const Origin& origin() const { return origin_; }

  // These call Schema::Apply and Schema::DefineTable, and store the change as a new version.
  void Apply(const Statement& statement, const Origin& origin);
  void DefineTable(const TableName& name, const Statement& create, const Origin& origin);
  // The latest definition that any reader of the destination has recorded with that identity.
  std::optional<Statement> FindDefinition(const TableName& name, const std::string& identity) const;
  // The definitions that readers have recorded from `position` on, without operators' replacements.
  std::vector<Replacement> DefinitionsAfter(const Position& position) const;
  // Stores an operator's replacement, which every reader applies when it passes `position`.
  void Replace(const TableName& name, const Statement& create, const Position& position);
  // The operators' replacements, oldest first, as read at the first call. One is left out if a
  // newer one at or before its position overrules it, or a first checkpoint at that very position.
  const std::vector<Replacement>& Replacements();
  // Stores the whole schema, so that this version can be opened without its ancestors.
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
