#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/source/source.h"
#include "tsdb/schema.h"

// These functions read table definitions from the running source. They fail as Source does.
namespace millrace::source {

// LiveTable is the answer of SHOW CREATE TABLE for one name.
struct LiveTable {
  enum class State { kTable, kView, kAbsent, kUnreadable };

  State state;
  tsdb::Statement create;  // For kTable.
  std::string problem;     // For kUnreadable.
};

LiveTable ReadLiveTable(Source& source, const tsdb::TableName& name);

// Builds a CREATE TABLE for each of `tables` from one query of information_schema. Unlike SHOW
// CREATE TABLE, it may show a unique key as the primary one, may lack hidden columns, and does not
// wait for DDL that is committing.
std::map<std::string, tsdb::Statement> ReadColumns(Source& source, const std::string& database,
                                                   const std::vector<std::string>& tables);

// Returns the column with this name, whatever its case, or null.
const tsdb::Column* FindColumn(const tsdb::Table& table, const std::string& name);

// Lists the base tables that the account can see, in databases that can have binlog events.
std::vector<tsdb::TableName> ListTables(Source& source);
// Whether the account has SELECT on every table, future ones included.
bool SeesEverything(Source& source);

// Checkpoint holds the definitions of all tables at one position.
struct Checkpoint {
  Position position;
  tsdb::Schema schema;
  std::optional<Position> read_at;  // See tsdb::Origin.
};

// Captures the current definitions. Like CaptureAt, it takes no lock, and is correct while DDL
// runs, because the binlog shows which definitions changed while they were being read.
Checkpoint CapturePresent(Source& source);
// Captures the definitions at a past boundary. Tables that DDL has touched since are unknown.
Checkpoint CaptureAt(Source& source, const Position& position);

}  // namespace millrace::source
