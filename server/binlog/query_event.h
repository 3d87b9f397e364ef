#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/binlog/event.h"
#include "tsdb/statement.h"

// These functions read the events that hold SQL. They throw kCorrupt for a malformed event, and
// kRefused if the character set of a text cannot be told.

namespace millrace::binlog {

// The parts of a kQuery or kExecuteLoadQuery event, borrowed from it.
struct QueryEvent {
  uint32_t thread_id;
  bool thread_specific;
  bool failed;
  std::string_view session;  // The status variables.
  std::string_view database;
  std::string_view sql;  // In the client's character set.
};

// Whether `sql` looks like a CREATE TABLE that the server generated, which is always in UTF-8.
bool LooksPrinted(std::string_view sql);

QueryEvent ParseQuery(const Event& event);
tsdb::Statement ToStatement(const QueryEvent& query, uint32_t server_version);
// The names and values of the event's session variables that affect what DDL does.
std::vector<std::pair<std::string, std::string>> SessionVariables(const Event& event,
                                                                  const QueryEvent& query,
                                                                  uint32_t server_version);
// Text that the client of `session` sent, as UTF-8.
std::string ClientText(std::string_view session, std::string_view text);

// The SET statement that an Intvar, Rand or User_var event stands for.
std::string ContextStatement(const Event& event);

}  // namespace millrace::binlog
