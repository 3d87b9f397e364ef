#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace millrace::tsdb {

class SqlSession {
 public:
  using Row = std::vector<std::string>;  // NULL is empty.

  virtual ~SqlSession() = default;
  virtual std::vector<Row> Query(const std::string& sql) = 0;
};

// Safe to call from any thread.
class SqlDatabase {
 public:
  virtual ~SqlDatabase() = default;

  // Gives `work` a session to itself. After a failure, an open transaction is rolled back, and
  // `work` may be run again.
  virtual void Use(const std::function<void(SqlSession&)>& work) = 0;
};

// A literal that means the same bytes in SQLite and in any mode and character set of MySQL.
inline std::string SqlBytes(std::string_view bytes) { return "X'" + ToHex(bytes) + "'"; }

}  // namespace millrace::tsdb
