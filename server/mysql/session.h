#pragma once

#include <array>
#include <string>
#include <string_view>

namespace millrace::mysql {

// The ways in which our sessions differ from each other.
struct SessionOptions {
  // Never empty, since MariaDB may read an empty string as NULL.
  std::string_view sql_mode = "NO_ENGINE_SUBSTITUTION";
  // For sessions that read or write row values. The others keep the server's zone, which is that
  // of the times in Canal's tables and of an operator's probe statement.
  bool utc = false;
  bool binary_results = false;  // Text comes in its column's character set.
  bool read_committed = false;  // Otherwise REPEATABLE READ.
  bool read_only = false;
  bool writes_innodb = false;  // A source may run without InnoDB, and then lacks its variables.
  int lock_wait_seconds = 30;  // For a table's metadata lock.
  int sort_bytes = 1024;       // How much of a value counts in ORDER BY.
};

// The statements that every session starts with: its variables, and its kind of transactions. They
// override what the server's global settings and init_connect would give it, need no privilege, and
// suit each version of MySQL and MariaDB.
std::array<std::string, 2> SessionSetUp(const SessionOptions& options);

// What stands for the server_uuid that MariaDB lacks.
inline std::string MariaDbIdentity(const std::string& server_id) { return "mariadb-" + server_id; }

}  // namespace millrace::mysql
