#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/sql_text.h"
#include "tsdb/sql_database.h"
#include "tsdb/table.h"

// This header defines what all SQL sessions share: their set-up, and how they name a table and read
// its definition.
namespace millrace::mysql {

// How long the server lets a session idle. It is long, since one may wait while another works.
inline constexpr int kIdleSeconds = 86400;
inline constexpr int kRowLockSeconds = 50;  // How long a write waits for a row's lock.

// SessionOptions lists the ways in which Millrace's SQL sessions differ from each other.
struct SessionOptions {
  // Never empty, since MariaDB may read an empty string as NULL.
  std::string_view sql_mode = "NO_ENGINE_SUBSTITUTION";
  // Set this to read or write row values. Other sessions keep the server's time zone, because the
  // times in Canal's tables and an operator's probe statement assume it.
  bool utc = false;
  bool binary_results = false;  // Text comes in its column's character set.
  bool read_committed = false;  // Otherwise REPEATABLE READ.
  bool read_only = false;
  bool writes_innodb = false;  // A source may run without InnoDB, and then lacks its variables.
  int lock_wait_seconds = 30;  // For a table's metadata lock.
  int sort_bytes = 1024;       // How much of a value counts in ORDER BY.
};

// Returns the two statements that every session starts with: one sets its variables, and the other
// its kind of transactions. They override the server's global settings and init_connect, need no
// privilege, and work on every supported version of MySQL and MariaDB.
std::array<std::string, 2> SessionSetUp(const SessionOptions& options);

// MariaDB has no server_uuid, so Millrace uses this in its place.
inline std::string MariaDbIdentity(const std::string& server_id) { return "mariadb-" + server_id; }

inline std::string QuoteTable(const tsdb::TableName& name) {
  return QuoteName(name.database) + "." + QuoteName(name.table);
}

// Returns the SQL condition that picks a table's rows in information_schema.
inline std::string TableCondition(const tsdb::TableName& name) {
  return "table_schema = " + QuoteText(name.database) +
         " AND table_name = " + QuoteText(name.table);
}

inline std::string ShowCreateTable(tsdb::SqlSession& sql, const tsdb::TableName& name) {
  return sql.Query("SHOW CREATE TABLE " + QuoteTable(name)).at(0).at(1);
}

// Returns the ENUM or SET labels in a column_type of information_schema. It writes them with
// backslash escapes, which an entry's type does not.
std::vector<std::string> LabelsIn(const std::string& column_type);

}  // namespace millrace::mysql
