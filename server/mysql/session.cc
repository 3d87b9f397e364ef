#include "server/mysql/session.h"

#include <fmt/core.h>

#include "tsdb/lexer.h"

namespace millrace::mysql {
namespace {

// Errors must be in English, since Millrace cuts some at a known phrase to keep row values out of
// the log.
constexpr std::string_view kBehaviour =
    "autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 1, unique_checks = 1, "
    "sql_auto_is_null = 0, sql_quote_show_create = 1, div_precision_increment = 4, "
    "lc_messages = 'en_US', lc_time_names = 'en_US'";

// The network timeouts are long, since a dump waits for a slow consumer.
constexpr std::string_view kLimits =
    "sql_safe_updates = 0, sql_select_limit = 18446744073709551615, "
    "max_join_size = 18446744073709551615, sql_big_selects = 1, "
    "net_read_timeout = 600, net_write_timeout = 600";

// A server runs a versioned comment only if it is that product, at that version or later. A
// secondary engine is turned off since it may lag behind the binlog. A generated invisible primary
// key is shown since the binlog's rows include it.
constexpr std::string_view kByVersion =
    "/*!50708 , max_execution_time = 0 */ /*!80013 , use_secondary_engine = OFF */ "
    "/*!80030 , show_gipk_in_create_table_and_information_schema = ON */ "
    "/*M!100304 , max_statement_time = 0, idle_transaction_timeout = 0, "
    "idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0, "
    "system_versioning_asof = DEFAULT */ /*M!100502 , sql_if_exists = 0 */";

}  // namespace

std::array<std::string, 2> SessionSetUp(const SessionOptions& options) {
  std::string variables = fmt::format(
      "SET NAMES utf8mb4 COLLATE utf8mb4_general_ci, SESSION sql_mode = '{}', "
      "lock_wait_timeout = {}, max_sort_length = {}, wait_timeout = {}, {}, {} {}",
      options.sql_mode, options.lock_wait_seconds, options.sort_bytes, kIdleSeconds, kBehaviour,
      kLimits, kByVersion);
  if (options.utc) variables += ", time_zone = '+00:00'";
  if (options.binary_results) variables += ", character_set_results = 'binary'";
  if (options.writes_innodb)
    variables += fmt::format(", innodb_lock_wait_timeout = {}", kRowLockSeconds);
  return {std::move(variables),
          fmt::format("SET SESSION TRANSACTION ISOLATION LEVEL {}, READ {}",
                      options.read_committed ? "READ COMMITTED" : "REPEATABLE READ",
                      options.read_only ? "ONLY" : "WRITE")};
}

std::vector<std::string> LabelsIn(const std::string& column_type) {
  const tsdb::Statement text{column_type};
  std::vector<std::string> labels;
  tsdb::Lexer lexer(text);
  while (const tsdb::Token token = lexer.Next()) {
    if (token.kind == tsdb::TokenKind::kString) labels.push_back(token.text);
  }
  return labels;
}

}  // namespace millrace::mysql
