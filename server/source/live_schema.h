#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/source/source.h"
#include "tsdb/schema.h"

namespace millrace::source {

// What SHOW CREATE TABLE says of a name.
struct LiveTable {
  enum class State { kTable, kView, kAbsent, kUnreadable };

  State state;
  std::string text;  // The CREATE TABLE, or why it cannot be read.
};

LiveTable ReadLiveTable(Source& source, const tsdb::TableName& name);
tsdb::Statement CreateStatement(const Source& source, const tsdb::TableName& name,
                                const LiveTable& table);

// For many tables of a database in one query: a CREATE TABLE with the columns that
// information_schema lists, by the table's name. It may show a unique key as the primary one and
// lack hidden columns, and it does not wait for DDL that is committing.
std::map<std::string, tsdb::Statement> ReadColumns(Source& source, const std::string& database,
                                                   const std::vector<std::string>& tables);

// The base tables that the account can see, in databases that can have binlog events.
std::vector<tsdb::TableName> ListTables(Source& source);
// Whether the account has SELECT on every table, future ones included.
bool SeesEverything(Source& source);

struct Checkpoint {
  Position position;
  tsdb::Schema schema;
  std::optional<Position> read_at;  // See tsdb::Origin.
};

// Both take no lock, and are right while DDL runs: the binlog shows which definitions changed
// while they were being read.

// The definitions at a position of now.
Checkpoint CapturePresent(Source& source);
// The definitions at a boundary of the past. Tables that DDL has touched since are unknown.
Checkpoint CaptureAt(Source& source, const Position& position);

}  // namespace millrace::source
