#pragma once

#include <memory>
#include <string>

#include "base/text.h"
#include "server/binlog/group_reader.h"
#include "tsdb/schema.h"

namespace millrace::binlog {

// Whether `place` is certain to lie further on than `position` in the files of one server.
inline bool IsAhead(const Position& place, const Position& position) {
  return IsBefore(position.file, position.offset, place.file, place.offset) &&
         BinlogBaseName(place.file) == BinlogBaseName(position.file);
}

// A table that the source has otherwise than its binlog says.
struct LiveDifference {
  std::shared_ptr<const tsdb::Table> expected;  // The model, after all DDL that was logged since.
  std::shared_ptr<const tsdb::Table> live;
  // `expected` is only up to a statement that does not fit it, so the two do not show what changed.
  bool is_partial = false;
};

struct TextChange;

// A statement, before the schema has taken it in.
struct LoggedStatement {
  const Event& event;
  const QueryEvent& query;
  const tsdb::Statement& statement;
  const tsdb::StatementSummary& summary;
  const GroupReader& reader;
  const tsdb::Schema& schema;
};

// What a copy of a table does not get right by running a statement on it.
enum class Irreproducible { kNothing, kValues, kDefinition };

// Tells an exact subscription what its DDL meant on the source, beyond the text.
class DdlContext {
 public:
  virtual ~DdlContext() = default;

  // Takes every statement in order, with its entry if it has one.
  virtual void Describe(const LoggedStatement& logged, TextChange* change) = 0;
  // Takes a snapshot's CREATE TABLE, as the source shows it now.
  virtual void DescribeLoaded(const tsdb::Schema& schema, TextChange& change) const = 0;
  // Of the first table of the last statement, if that had an entry.
  virtual Irreproducible irreproducible() const = 0;
};

// What a decoder asks for when the events before it are not enough. Each call throws kRefused,
// with the reason and the way out, if there is no answer that is certain.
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
  // The table of that name as the source has it now; null if that cannot be had.
  virtual Model ReadLive(const tsdb::Table& /*model*/, const Position& /*position*/) {
    return nullptr;
  }
  // Ends the connection that those two may keep. False if it is too early for that.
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

  // Shows `visitor` the group that prepared an XA transaction which is open at `position`, and
  // returns it, without its GTID.
  virtual Group VisitPrepare(const std::string& xa_id, const Position& position,
                             GroupVisitor& visitor) = 0;
};

}  // namespace millrace::binlog
