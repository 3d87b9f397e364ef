#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tsdb/table.h"

// This header defines a logged SQL statement, and how it is classified.

namespace millrace::tsdb {

// A server's version is 80033 for MySQL 8.0.33, and kMariaDb + 101119 for MariaDB 10.11.19.
inline constexpr uint32_t kMariaDb = 10'000'000;
constexpr bool IsMariaDb(uint32_t server_version) { return server_version >= kMariaDb; }

// Statement is a logged statement, with the session settings that affect its meaning.
struct Statement {
  std::string sql;       // UTF-8.
  std::string database;  // The default database; may be empty.
  uint64_t sql_mode = 0;
  uint32_t server_version = 0;
  std::string server_charset;  // What a new database inherits.
  // The event has the status variable Q_DDL_LOGGED_WITH_XID (17). A CREATE ... IF NOT EXISTS that
  // did nothing never has it.
  bool has_xid = false;
  // The event's header has LOG_EVENT_THREAD_SPECIFIC_F (0x4): a name may mean a temporary table.
  bool thread_specific = false;
  bool failed = false;  // The event's error code is not 0: only a part may have been done.
  bool charset_in_doubt = false;  // Its names read differently in another likely character set.

  bool operator==(const Statement&) const = default;
};

enum class StatementKind {
  kCreateTable,
  kAlterTable,
  kDropTable,
  kTruncateTable,
  kRenameTable,  // Also an ALTER whose first clause renames the table.
  kCreateIndex,  // Also an ALTER whose first clause adds a key.
  kDropIndex,    // Also an ALTER whose first clause drops a key other than the primary one.
  kCreateDatabase,
  kAlterDatabase,
  kDropDatabase,
  kInsert,  // Also REPLACE and LOAD DATA.
  kUpdate,
  kDelete,
  kOtherWrite,  // Changes rows of tables that it does not name, as a call of a function does.
  kHarmless,    // Changes no rows and shapes no lasting table: views, accounts, temporary tables.
  kUnknown,     // Not recognised; tsdb/mentions.h tells what it may have changed.
};

// StatementSummary says what a statement is about, as far as can be told without a schema.
struct StatementSummary {
  StatementKind kind = StatementKind::kUnknown;
  // The tables that it changes or writes, but not those that it only reads. The first one names its
  // entry. A rename lists both old and new names, starting with the first new name.
  std::vector<TableName> tables;
  std::string database;      // Of the three database statements.
  bool fills_table = false;  // A CREATE TABLE ... SELECT in statement format.
  bool names_view = false;   // A CREATE or DROP VIEW: harmless, but views and tables share names.
  bool replaces_database = false;  // CREATE OR REPLACE DATABASE, which drops its tables.

  bool writes_rows() const;  // Whether it is DML.
  // Whether Schema::Apply has to see it.
  bool shapes_schema() const;
};

// Never throws, whatever the text.
StatementSummary Summarize(const Statement& statement);

}  // namespace millrace::tsdb
