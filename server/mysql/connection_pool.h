#pragma once

#include <condition_variable>
#include <functional>

#include "base/mutex.h"
#include "server/mysql/sql_connection.h"

namespace millrace::mysql {

// ConnectionPool lends out a limited number of connections to one server, and opens them when they
// are needed. Its users share it. Any thread may call it, and its lock is not held while it
// connects or runs a caller's work. It throws what `connect` and `work` throw, or kCancelled after
// a stop.
class ConnectionPool {
 public:
  using Connection = std::unique_ptr<SqlConnection>;
  using Connect = std::function<Connection(const std::stop_token& stop)>;

  ConnectionPool(size_t capacity, Connect connect)
      : capacity_(capacity), connect_(std::move(connect)) {}

  // Waits for a free connection, and runs `work` on it. If that throws, the connection is closed,
  // which rolls back any transaction. `work` is run again after a deadlock, and after any
  // ServerError on a reused connection, since the server may have closed that while it was idle.
  void Use(const std::function<void(tsdb::SqlSession&)>& work, const std::stop_token& stop);

 private:
  Connection Borrow(const std::stop_token& stop);
  void GiveBack(Connection connection);

  const size_t capacity_;
  const Connect connect_;
  Mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<Connection> idle_ GUARDED_BY(mutex_);
  size_t borrowed_ GUARDED_BY(mutex_) = 0;
};

}  // namespace millrace::mysql
