#pragma once

#include <memory>
#include <string>

#include "base/text.h"
#include "server/binlog/group_reader.h"
#include "tsdb/schema.h"

// This header declares what a decoder needs from the source, so that it needs no socket itself.

namespace millrace::binlog {

// Whether `place` is certain to lie further on than `position` in the files of one server.
inline bool IsAhead(const Position& place, const Position& position) {
  return IsBefore(position.file, position.offset, place.file, place.offset) &&
         BinlogBaseName(place.file) == BinlogBaseName(position.file);
}

// LiveDifference describes a table whose live definition is not the one that the binlog leads to.
struct LiveDifference {
  std::shared_ptr<const tsdb::Table> expected;  // The model, after all DDL that was logged since.
  std::shared_ptr<const tsdb::Table> live;
  // A later statement does not fit `expected`, which stops before it. So comparing the two tables
  // does not show what changed.
  bool is_partial = false;
};

struct TextChange;

// LoggedStatement is a statement with its context, before it is applied to the schema.
struct LoggedStatement {
  const Event& event;
  const QueryEvent& query;
  const tsdb::Statement& statement;
  const tsdb::StatementSummary& summary;
  const GroupReader& reader;
  const tsdb::Schema& schema;
};

// What would come out differently if a copy of the table ran the same statement.
enum class Irreproducible { kNothing, kValues, kDefinition };

// DdlContext adds to an exact subscription's DDL what it meant on the source, beyond its text. A
// Decoder owns it and calls it from one thread.
class DdlContext {
 public:
  virtual ~DdlContext() = default;

  // Receives every statement in order. `change` is null if the statement is not delivered.
  virtual void Describe(const LoggedStatement& logged, TextChange* change) = 0;
  // Does the same for a snapshot's CREATE TABLE, which is the source's present definition.
  virtual void DescribeLoaded(const tsdb::Schema& schema, TextChange& change) const = 0;
  // Answers for the first table of the last statement, if that statement was delivered.
  virtual Irreproducible irreproducible() const = 0;
};

// Lookups answers a decoder's questions when the binlog alone is not enough, usually by asking the
// source. Whoever runs the decoder owns it, and only that thread calls it. A call throws kRefused,
// with the reason and the remedy, if no answer is certain.
class Lookups {
 public:
  using Model = std::shared_ptr<const tsdb::Table>;

  virtual ~Lookups() = default;

  // The CREATE TABLE of a table as it was at `position`.
  virtual tsdb::Statement Definition(const tsdb::TableName& table, const Position& position) = 0;

  // An operator's CREATE TABLE for a table that is unknown or contradicted here. Never throws.
  virtual std::optional<tsdb::Statement> Supplied(const tsdb::TableName& /*table*/,
                                                  const Position& /*position*/) {
    return std::nullopt;
  }

  // Compares `model`, a known table of `schema` at `position`, with the live table. Gives nothing
  // if they agree, or if there is nothing to compare with.
  virtual std::optional<LiveDifference> Compare(const tsdb::Schema& /*schema*/,
                                                const Model& /*model*/,
                                                const Position& /*position*/) {
    return std::nullopt;
  }
  // The source's present definition of the table; null if it cannot be read.
  virtual Model ReadLive(const tsdb::Table& /*model*/, const Position& /*position*/) {
    return nullptr;
  }
  // Closes the connection that Compare and ReadLive may keep open. False if it is not idle yet.
  virtual bool ReleaseIfIdle() { return true; }

  // For a decoder that starts at `position`; null if there is no source to ask.
  virtual std::unique_ptr<DdlContext> OpenDdlContext(const Position& /*position*/) {
    return nullptr;
  }

  // Whether the source is Aliyun RDS, which adds a hidden column to tables without a key.
  virtual bool HidesRowIds(const Position& /*position*/) { return false; }

  // What an operator can do about a table for which there is no definition.
  virtual std::string WayOut(const tsdb::TableName& table) const {
    return "supply the CREATE TABLE of that time with `millrace schema set " +
           ShellWord(table.ToString()) + "`, or leave the table out of the filter";
  }

  // Finds the group that prepared an XA transaction which is still open at `position`. Passes its
  // events to `visitor`, and returns the group without its GTID.
  virtual Group VisitPrepare(const std::string& xa_id, const Position& position,
                             GroupVisitor& visitor) = 0;
};

}  // namespace millrace::binlog
