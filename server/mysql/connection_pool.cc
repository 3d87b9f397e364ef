#include "server/mysql/connection_pool.h"

#include "server/mysql/server_error.h"

namespace millrace::mysql {

void ConnectionPool::Use(const std::function<void(tsdb::SqlSession&)>& work,
                         const std::stop_token& stop) {
  constexpr int kMostAttempts = 10;
  constexpr int kDeadlock = 1213;
  for (int attempt = 1;; ++attempt) {
    Connection connection = Borrow(stop);
    const bool was_idle = connection != nullptr;
    try {
      if (!connection) connection = connect_(stop);
      connection->set_stop(stop);
      work(*connection);
      // `work` may have caught the error of a cancelled call, which still uses the connection.
      if (stop.stop_requested()) connection.reset();
      return GiveBack(std::move(connection));
    } catch (const ServerError& error) {
      GiveBack(nullptr);
      if (attempt == kMostAttempts || (!was_idle && error.code() != kDeadlock)) throw;
    } catch (...) {
      GiveBack(nullptr);
      throw;
    }
  }
}

// Returns null if no connection is idle, and the caller may then open one.
ConnectionPool::Connection ConnectionPool::Borrow(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  returned_.wait(lock, stop, [this]() REQUIRES(mutex_) { return borrowed_ < capacity_; });
  if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
  ++borrowed_;
  if (idle_.empty()) return nullptr;
  Connection connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

// Null stands for a connection that failed. The idle ones may be dead too, so they are closed.
void ConnectionPool::GiveBack(Connection connection) {
  const MutexLock lock(mutex_);
  --borrowed_;
  if (connection) {
    idle_.push_back(std::move(connection));
  } else {
    idle_.clear();
  }
  returned_.notify_all();
}

}  // namespace millrace::mysql
