#include "server/history/mysql_database.h"

#include <algorithm>

#include "server/mysql/connection_pool.h"
#include "server/mysql/server_error.h"
#include "tsdb/sql_store.h"

namespace millrace::history {
namespace {

using Settings = config::SharedHistorySettings;

constexpr size_t kMostConnections = 8;
constexpr int kUnknownDatabase = 1049;

// Returns the pool that is open with equal settings, or else a new one.
std::shared_ptr<mysql::ConnectionPool> SharedPool(const Settings& settings) {
  using Entry = std::pair<Settings, std::weak_ptr<mysql::ConnectionPool>>;
  static Mutex mutex;
  static std::vector<Entry> open GUARDED_BY(mutex);
  const MutexLock lock(mutex);
  std::erase_if(open, [](const auto& each) { return each.second.expired(); });
  for (const auto& [key, each] : open) {
    if (auto pool = each.lock(); pool && key == settings) return pool;
  }
  auto pool =
      std::make_shared<mysql::ConnectionPool>(kMostConnections, [settings](const auto& stop) {
        auto connection = mysql::SqlConnection::Open(
            settings.server,
            {.sql_mode = "STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION", .writes_innodb = true}, stop);
        connection->Query("USE " + QuoteName(settings.database));
        tsdb::PrepareHistoryTables(*connection, tsdb::SqlDialect::kMysql);
        return connection;
      });
  open.emplace_back(settings, pool);
  return pool;
}

class MysqlDatabase : public tsdb::SqlDatabase {
 public:
  MysqlDatabase(const Settings& settings, std::stop_token stop)
      : title_("cannot use the schema history in " + settings.ToString()),
        pool_(SharedPool(settings)),
        stop_(std::move(stop)) {}

  void Use(const std::function<void(tsdb::SqlSession&)>& work) override try {
    pool_->Use(work, stop_);
  } catch (const mysql::ServerError& error) {
    if (error.code() != kUnknownDatabase && error.kind() == ErrorKind::kUnavailable) {
      Fail({error.kind(), Cause::kHistoryUnreachable}, "{}: {}", title_, error.reason());
    }
    Fail({ErrorKind::kRefused, Cause::kHistoryUnreachable},
         "{}: {}; check canal.instance.tsdb.dbUsername and tsdb.dbPassword, that the database "
         "exists, and that the account has SELECT, INSERT, UPDATE, DELETE and CREATE on it",
         title_, error.reason());
  } catch (const Error& error) {
    Fail({error.kind(), std::min(error.cause(), Cause::kHistoryUnreachable)}, "{}: {}", title_,
         error.what());
  }

 private:
  std::string title_;
  std::shared_ptr<mysql::ConnectionPool> pool_;
  std::stop_token stop_;
};

}  // namespace

std::shared_ptr<tsdb::SqlDatabase> OpenMysqlDatabase(const Settings& settings,
                                                     std::stop_token stop) {
  return std::make_shared<MysqlDatabase>(settings, std::move(stop));
}

}  // namespace millrace::history
