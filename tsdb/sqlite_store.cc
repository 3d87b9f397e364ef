#include "tsdb/sqlite_store.h"

#include <sqlite3.h>

#include <mutex>
#include <string_view>
#include <vector>

#include "proto/error.h"

namespace millrace::tsdb {
namespace {

constexpr std::string_view kApplicationId = "1296847688";  // "MLSH"
constexpr std::string_view kFormat = "1";
constexpr int kLockWaitMilliseconds = 10'000;

using Row = std::vector<std::string>;

class SqliteStore : public HistoryStore {
 public:
  explicit SqliteStore(const std::filesystem::path& path) : path_(path) {
    sqlite3* connection = nullptr;
    const int code = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nullptr);
    connection_.reset(connection);
    Check(code);
    sqlite3_busy_timeout(connection, kLockWaitMilliseconds);
    // EXTRA also syncs the removal of the rollback journal, which is what commits.
    Run("PRAGMA synchronous = EXTRA");
    Run("BEGIN IMMEDIATE");
    CreateOrCheckTables();
    Run("COMMIT");
  }

  void AddVersion(const std::string& destination, const VersionRecord& record) override {
    Run("INSERT INTO versions VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB)) ON CONFLICT DO NOTHING",
        {destination, record.id, record.parent, record.identity, record.position, record.content});
  }

  std::optional<VersionRecord> FindVersion(const std::string& destination,
                                           const std::string& id) override {
    Row row = Run(
        "SELECT parent, content, identity, position FROM versions WHERE destination = ? AND id = ?",
        {destination, id});
    if (row.empty()) return std::nullopt;
    return VersionRecord{id, std::move(row[0]), std::move(row[1]), std::move(row[2]),
                         std::move(row[3])};
  }

  void AddCheckpoint(const std::string& destination, const std::string& id,
                     const std::string& bytes) override {
    Run("INSERT INTO checkpoints VALUES (?, ?, CAST(? AS BLOB)) ON CONFLICT DO NOTHING",
        {destination, id, bytes});
  }

  std::optional<std::string> FindCheckpoint(const std::string& destination,
                                            const std::string& id) override {
    Row row =
        Run("SELECT content FROM checkpoints WHERE destination = ? AND id = ?", {destination, id});
    if (row.empty()) return std::nullopt;
    return std::move(row[0]);
  }

 private:
  void CreateOrCheckTables() {
    if (Run("SELECT 1 FROM sqlite_master").empty()) {
      Run("CREATE TABLE versions (destination TEXT NOT NULL, id TEXT NOT NULL, "
          "parent TEXT NOT NULL, identity TEXT NOT NULL, position TEXT NOT NULL, "
          "content BLOB NOT NULL, PRIMARY KEY (destination, id))");
      Run("CREATE TABLE checkpoints (destination TEXT NOT NULL, id TEXT NOT NULL, "
          "content BLOB NOT NULL, PRIMARY KEY (destination, id))");
      Run(fmt::format("PRAGMA application_id = {}", kApplicationId));
      Run(fmt::format("PRAGMA user_version = {}", kFormat));
    }
    if (Run("PRAGMA application_id").at(0) != kApplicationId) {
      Fail(ErrorKind::kRefused, "{} is a database of another program; choose another path", path_);
    }
    if (const std::string format = Run("PRAGMA user_version").at(0); format != kFormat) {
      Fail(ErrorKind::kRefused,
           "the schema history {} has format {}, not {}; use the Millrace release that wrote it",
           path_, format, kFormat);
    }
  }

  // Returns the first row, or nothing if there is none.
  Row Run(const std::string& sql, std::initializer_list<std::string_view> arguments = {}) {
    const std::lock_guard lock(mutex_);
    sqlite3_stmt* statement = nullptr;
    Check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr));
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
    int index = 0;
    for (const std::string_view argument : arguments) {
      Check(sqlite3_bind_text64(statement, ++index, argument.data(), argument.size(), SQLITE_STATIC,
                                SQLITE_UTF8));
    }
    const int code = sqlite3_step(statement);
    if (code == SQLITE_DONE) return {};
    if (code != SQLITE_ROW) Check(code);
    Row row;
    for (int column = 0; column < sqlite3_column_count(statement); ++column) {
      const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement, column));
      row.emplace_back(bytes, bytes + sqlite3_column_bytes(statement, column));
    }
    return row;
  }

  void Check(int code) const {
    if (code == SQLITE_OK) return;
    const char* reason = sqlite3_errmsg(connection_.get());
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
      Fail(ErrorKind::kCorrupt, "the schema history {} is damaged ({}); restore it from a backup",
           path_, reason);
    }
    Fail(ErrorKind::kUnavailable, "cannot use the schema history {}: {}", path_, reason);
  }

  const std::string path_;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, sqlite3_close};
};

}  // namespace

std::unique_ptr<HistoryStore> OpenSqliteStore(const std::filesystem::path& path) {
  // SQLite would take it for a temporary store, and lose the history without a word.
  if (path.empty()) Fail(ErrorKind::kInvalid, "the schema history needs a path");
  if (path.has_parent_path()) {
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) {
      Fail(ErrorKind::kUnavailable, "cannot create the folder of the schema history {}: {}",
           path.string(), error.message());
    }
  }
  return std::make_unique<SqliteStore>(path);
}

}  // namespace millrace::tsdb
