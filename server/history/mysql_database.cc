#include "server/history/mysql_database.h"

#include <condition_variable>
#include <mutex>
#include <vector>

#include "server/source/server_error.h"
#include "server/source/sql_connection.h"
#include "tsdb/sql_store.h"

namespace millrace::history {
namespace {

constexpr size_t kMostConnections = 8;
constexpr int kMostAttempts = 10;
constexpr int kUnknownDatabase = 1049;
constexpr int kDeadlock = 1213;

class MysqlDatabase : public tsdb::SqlDatabase {
 public:
  explicit MysqlDatabase(config::SharedHistorySettings settings) : settings_(std::move(settings)) {}

  const config::SharedHistorySettings& settings() const { return settings_; }

  void Use(const std::function<void(tsdb::SqlSession&)>& work) override {
    for (int attempt = 1;; ++attempt) {
      Connection connection = Borrow();
      const bool was_idle = connection != nullptr;
      try {
        if (!connection) connection = Connect();
        work(*connection);
        return GiveBack(std::move(connection));
      } catch (const source::ServerError& error) {
        GiveBack(nullptr);
        // The server may have closed an idle connection long ago.
        if (attempt < kMostAttempts && (was_idle || error.code() == kDeadlock)) continue;
        Explain(error);
      } catch (const Error& error) {
        GiveBack(nullptr);
        Fail(error.kind(), "{}: {}", Title(), error.what());
      } catch (...) {
        GiveBack(nullptr);
        throw;
      }
    }
  }

 private:
  using Connection = std::unique_ptr<source::SqlConnection>;

  Connection Connect() const {
    Connection connection = source::SqlConnection::Open(settings_.server);
    connection->Query(
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1, "
        "lock_wait_timeout = 30, sql_select_limit = 18446744073709551615");
    connection->Query("USE " + QuoteName(settings_.database));
    tsdb::PrepareHistoryTables(*connection, tsdb::SqlDialect::kMysql);
    return connection;
  }

  // Null is leave to connect.
  Connection Borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return borrowed_ < kMostConnections; });
    ++borrowed_;
    if (idle_.empty()) return nullptr;
    Connection connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  // Null stands for one that failed, which casts doubt on the idle ones too.
  void GiveBack(Connection connection) {
    const std::lock_guard lock(mutex_);
    --borrowed_;
    if (connection) {
      idle_.push_back(std::move(connection));
    } else {
      idle_.clear();
    }
    returned_.notify_one();
  }

  std::string Title() const {
    return fmt::format("cannot use the schema history in {}", settings_.ToString());
  }

  [[noreturn]] void Explain(const source::ServerError& error) const {
    if (error.code() != kUnknownDatabase && error.kind() == ErrorKind::kUnavailable) {
      Fail(error.kind(), "{}: {}", Title(), error.reason());
    }
    Fail(ErrorKind::kRefused,
         "{}: {}; check canal.instance.tsdb.dbUsername and tsdb.dbPassword, that the database "
         "exists, and that the account has SELECT, INSERT, UPDATE, DELETE and CREATE on it",
         Title(), error.reason());
  }

  const config::SharedHistorySettings settings_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Connection> idle_;
  size_t borrowed_ = 0;
};

}  // namespace

std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(
    const config::SharedHistorySettings& settings) {
  static std::mutex mutex;
  static std::vector<std::weak_ptr<MysqlDatabase>> open;
  const std::lock_guard lock(mutex);
  std::erase_if(open, [](const auto& database) { return database.expired(); });
  for (const std::weak_ptr<MysqlDatabase>& each : open) {
    if (auto database = each.lock(); database && database->settings() == settings) return database;
  }
  auto database = std::make_shared<MysqlDatabase>(settings);
  open.push_back(database);
  return database;
}

}  // namespace millrace::history
