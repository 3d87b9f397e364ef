#include "tsdb/sqlite_store.h"

#include <sqlite3.h>

#include "base/error.h"
#include "base/mutex.h"
#include "base/owned.h"
#include "tsdb/sql_store.h"

namespace millrace::tsdb {
namespace {

constexpr std::string_view kApplicationId = "1296847688";  // "MLSH"
constexpr int kLockWaitMilliseconds = 10'000;

class SqliteDatabase final : public SqlDatabase, private SqlSession {
 public:
  explicit SqliteDatabase(const std::filesystem::path& path) : path_(path) {
    // By default each connection reserves about 130 KiB of caches.
    [[maybe_unused]] static const int configured =
        sqlite3_config(SQLITE_CONFIG_PAGECACHE, nullptr, 0, 0) |
        sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0);
    sqlite3* connection = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
    connection_.reset(connection);
    Check(code);
    sqlite3_busy_timeout(connection, kLockWaitMilliseconds);
    // EXTRA also syncs the removal of the rollback journal, which is what commits.
    Query("PRAGMA synchronous = EXTRA");
    Query("BEGIN IMMEDIATE");
    if (Query("SELECT 1 FROM sqlite_master").empty()) {
      Query(fmt::format("PRAGMA application_id = {}", kApplicationId));
    }
    if (Query("PRAGMA application_id").at(0).at(0) != kApplicationId) {
      Fail(ErrorKind::kRefused, "{} is a database of another program; choose another path", path_);
    }
    PrepareHistoryTables(*this, SqlDialect::kSqlite);
    Query("COMMIT");
  }

  void Use(const std::function<void(SqlSession&)>& work) override {
    const MutexLock lock(mutex_);
    try {
      work(*this);
      sqlite3_db_release_memory(connection_.get());  // Stores are many, and rarely used.
    } catch (...) {
      sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
  }

 private:
  std::vector<Row> Query(const std::string& sql) override REQUIRES(mutex_) {
    sqlite3_stmt* statement = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    const Owned<sqlite3_stmt, sqlite3_finalize> owner(statement);
    std::vector<Row> rows;
    for (int code = sqlite3_step(statement); code != SQLITE_DONE; code = sqlite3_step(statement)) {
      if (code != SQLITE_ROW) Check(code);
      Row& row = rows.emplace_back();
      for (int column = 0; column < sqlite3_column_count(statement); ++column) {
        const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
        row.emplace_back(bytes, bytes + sqlite3_column_bytes(statement, column));
      }
    }
    return rows;
  }

  void Check(int code) const REQUIRES(mutex_) {
    if (code == SQLITE_OK) return;
    const char* reason = sqlite3_errmsg(connection_.get());
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
      Fail({ErrorKind::kCorrupt, Cause::kDamaged},
           "the schema history {} is damaged ({}); restore it from a backup", path_, reason);
    }
    Fail({ErrorKind::kUnavailable, Cause::kHistoryUnreachable},
         "cannot use the schema history {}: {}", path_, reason);
  }

  const std::string path_;
  Mutex mutex_;
  Owned<sqlite3, sqlite3_close> connection_ GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<HistoryStore> OpenSqliteStore(const std::filesystem::path& path) {
  // SQLite treats an empty path as a temporary database, which would silently lose the history.
  if (path.empty()) Fail(ErrorKind::kInvalid, "the schema history needs a path");
  if (path.has_parent_path()) {
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) {
      Fail({ErrorKind::kUnavailable, Cause::kHistoryUnreachable},
           "cannot create the folder of the schema history {}: {}", path.string(), error.message());
    }
  }
  return MakeSqlStore(std::make_shared<SqliteDatabase>(path), SqlDialect::kSqlite);
}

}  // namespace millrace::tsdb
