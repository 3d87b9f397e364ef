#pragma once

#include <memory>
#include <string_view>

#include "tsdb/history_store.h"
#include "tsdb/sql_database.h"

// These functions implement HistoryStore on SQL tables, in SQLite or MySQL.

namespace millrace::tsdb {

enum class SqlDialect { kSqlite, kMysql };

// A PCRE2 pattern for the names of the store's tables.
inline constexpr std::string_view kHistoryTables = "millrace_history_(meta|versions|parts|claims)";

// Creates the store's tables unless they are there; several sessions may do so at once. Throws
// kRefused for another format version.
void PrepareHistoryTables(SqlSession& session, SqlDialect dialect);

// Call PrepareHistoryTables on the database first.
std::unique_ptr<HistoryStore> MakeSqlStore(std::shared_ptr<SqlDatabase> database,
                                           SqlDialect dialect);

}  // namespace millrace::tsdb
