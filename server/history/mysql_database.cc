#include "server/history/mysql_database.h"

#include <condition_variable>
#include <vector>

#include "base/mutex.h"
#include "server/mysql/server_error.h"
#include "server/mysql/sql_connection.h"
#include "tsdb/sql_store.h"

namespace millrace::history {
namespace {

constexpr size_t kMostConnections = 8;
constexpr int kMostAttempts = 10;
constexpr int kUnknownDatabase = 1049;
constexpr int kDeadlock = 1213;

class Pool {
 public:
  explicit Pool(config::SharedHistorySettings settings) : settings_(std::move(settings)) {}

  const config::SharedHistorySettings& settings() const { return settings_; }

  void Use(const std::function<void(tsdb::SqlSession&)>& work, const std::stop_token& stop) {
    for (int attempt = 1;; ++attempt) {
      Connection connection = Borrow(stop);
      const bool was_idle = connection != nullptr;
      try {
        if (!connection) connection = Connect(stop);
        connection->set_stop(stop);
        work(*connection);
        // `work` may have caught the error of a cancelled call, which still uses the connection.
        if (stop.stop_requested()) connection.reset();
        return GiveBack(std::move(connection));
      } catch (const mysql::ServerError& error) {
        GiveBack(nullptr);
        // The server may have closed an idle connection long ago.
        if (attempt < kMostAttempts && (was_idle || error.code() == kDeadlock)) continue;
        Explain(error);
      } catch (const Error& error) {
        GiveBack(nullptr);
        Fail({error.kind(), std::min(error.cause(), Cause::kHistoryUnreachable)}, "{}: {}", Title(),
             error.what());
      } catch (...) {
        GiveBack(nullptr);
        throw;
      }
    }
  }

 private:
  using Connection = std::unique_ptr<mysql::SqlConnection>;

  Connection Connect(const std::stop_token& stop) const {
    Connection connection = mysql::SqlConnection::Open(
        settings_.server,
        {.sql_mode = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION", .writes_innodb = true}, stop);
    connection->Query("USE " + QuoteName(settings_.database));
    tsdb::PrepareHistoryTables(*connection, tsdb::SqlDialect::kMysql);
    return connection;
  }

  // Null is leave to connect.
  Connection Borrow(const std::stop_token& stop) {
    MutexLock lock(mutex_);
    returned_.wait(lock, stop, [this]() REQUIRES(mutex_) { return borrowed_ < kMostConnections; });
    if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    ++borrowed_;
    if (idle_.empty()) return nullptr;
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  // Null stands for one that failed, which casts doubt on the idle ones too.
  void GiveBack(Connection connection) {
    const MutexLock lock(mutex_);
    --borrowed_;
    if (connection) {
      idle_.push_back(std::move(connection));
    } else {
      idle_.clear();
    }
    returned_.notify_all();
  }

  std::string Title() const {
    return fmt::format("cannot use the schema history in {}", settings_.ToString());
  }

  [[noreturn]] void Explain(const mysql::ServerError& error) const {
    if (error.code() != kUnknownDatabase && error.kind() == ErrorKind::kUnavailable) {
      Fail({error.kind(), Cause::kHistoryUnreachable}, "{}: {}", Title(), error.reason());
    }
    Fail({ErrorKind::kRefused, Cause::kHistoryUnreachable},
         "{}: {}; check canal.instance.tsdb.dbUsername and tsdb.dbPassword, that the database "
         "exists, and that the account has SELECT, INSERT, UPDATE, DELETE and CREATE on it",
         Title(), error.reason());
  }

  const config::SharedHistorySettings settings_;
  Mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<Connection> idle_ GUARDED_BY(mutex_);
  size_t borrowed_ GUARDED_BY(mutex_) = 0;
};

std::shared_ptr<Pool> SharedPool(const config::SharedHistorySettings& settings) {
  static Mutex mutex;
  static std::vector<std::weak_ptr<Pool>> open GUARDED_BY(mutex);
  const MutexLock lock(mutex);
  std::erase_if(open, [](const auto& pool) { return pool.expired(); });
  for (const std::weak_ptr<Pool>& each : open) {
    if (auto pool = each.lock(); pool && pool->settings() == settings) return pool;
  }
  auto pool = std::make_shared<Pool>(settings);
  open.push_back(pool);
  return pool;
}

class MysqlDatabase : public tsdb::SqlDatabase {
 public:
  MysqlDatabase(std::shared_ptr<Pool> pool, std::stop_token stop)
      : pool_(std::move(pool)), stop_(std::move(stop)) {}

  void Use(const std::function<void(tsdb::SqlSession&)>& work) override { pool_->Use(work, stop_); }

 private:
  std::shared_ptr<Pool> pool_;
  std::stop_token stop_;
};

}  // namespace

std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(const config::SharedHistorySettings& settings,
                                                     std::stop_token stop) {
  return std::make_shared<MysqlDatabase>(SharedPool(settings), std::move(stop));
}

}  // namespace millrace::history
