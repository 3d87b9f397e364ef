#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace millrace::tsdb {

// SqlSession runs SQL on one connection. It is valid only inside SqlDatabase::Use.
class SqlSession {
 public:
  using Row = std::vector<std::string>;  // NULL is empty.

  virtual ~SqlSession() = default;
  virtual std::vector<Row> Query(const std::string& sql) = 0;
  // Selects one value, which must exist. `what` is all that follows SELECT.
  std::string Value(const std::string& what) { return Query("SELECT " + what).at(0).at(0); }
};

// SqlDatabase lends out sessions to the SQLite file or MySQL server that holds the schema history.
// Its users share it, and any thread may call it. It fails as HistoryStore does.
class SqlDatabase {
 public:
  virtual ~SqlDatabase() = default;

  // Gives `work` sole use of a session. After a failure, an open transaction is rolled back, and
  // `work` may be run again.
  virtual void Use(const std::function<void(SqlSession&)>& work) = 0;
};

// Runs `work` in a transaction on MySQL. A node that freezes or loses power closes no connection,
// so the server is told to end the session, and free its locks, after a few seconds of silence.
// `work` must not pause. After a failure, close the session.
inline void InShortTransaction(SqlSession& session, const std::function<void()>& work) {
  session.Query(
      "SET @idle = @@SESSION.wait_timeout, @reading = @@SESSION.net_read_timeout, "
      "SESSION wait_timeout = 5, SESSION net_read_timeout = 5");
  session.Query("START TRANSACTION");
  work();
  session.Query("COMMIT");
  session.Query("SET SESSION wait_timeout = @idle, SESSION net_read_timeout = @reading");
}

// A literal that means the same bytes in SQLite and in any mode and character set of MySQL.
inline std::string SqlBytes(std::string_view bytes) { return "X'" + ToHex(bytes) + "'"; }

}  // namespace millrace::tsdb
