#include "tsdb/sql_store.h"

#include "base/crypto.h"
#include "base/error.h"

namespace millrace::tsdb {
namespace {

constexpr std::string_view kStoreFormat = "1";
// In hex, a part stays below MySQL 5.7's default max_allowed_packet of 4 MiB.
constexpr size_t kPartSize = size_t{1} << 20;
constexpr size_t kIdsPerDelete = 500;
constexpr size_t kVersionsPerPage = 500;

enum class Kind { kContent = 0, kCheckpoint = 1 };

std::string RandomId() { return ToHex(RandomBytes(8)); }

std::string Insert(SqlDialect dialect, std::string_view table, std::string_view columns,
                   std::string_view values) {
  // INSERT IGNORE would also hide a value that does not fit.
  const std::string keep_first =
      dialect == SqlDialect::kSqlite
          ? "ON CONFLICT DO NOTHING"
          : fmt::format("ON DUPLICATE KEY UPDATE {0} = {0}", columns.substr(0, columns.find(',')));
  return fmt::format("INSERT INTO millrace_history_{} ({}) VALUES ({}) {}", table, columns, values,
                     keep_first);
}

std::string SelectVersions(bool with_origins, std::string_view clauses) {
  return fmt::format("SELECT id, parent, {}, stored_at, serial FROM millrace_history_versions {}",
                     with_origins ? "identity, position" : "'', ''", clauses);
}

VersionRecord ToRecord(SqlSession::Row& row) {
  return {.id = std::move(row[0]),
          .parent = std::move(row[1]),
          .identity = std::move(row[2]),
          .position = std::move(row[3]),
          .stored_at = NumberOrZero<int64_t>(row[4])};
}

void CreateTables(SqlSession& session, SqlDialect dialect) {
  const bool mysql = dialect == SqlDialect::kMysql;
  const auto create = [&](std::string_view table, std::string_view definition) {
    session.Query(fmt::format("CREATE TABLE IF NOT EXISTS millrace_history_{} ({}){}", table,
                              definition, mysql ? " ENGINE = InnoDB" : ""));
  };
  const std::string key = "destination VARBINARY(255) NOT NULL, id VARBINARY(64) NOT NULL";
  create("versions",
         fmt::format("serial {}, {}, parent VARBINARY(64) NOT NULL, identity MEDIUMBLOB NOT NULL, "
                     "position MEDIUMBLOB NOT NULL, stored_at BIGINT NOT NULL, "
                     "UNIQUE (destination, id){}",
                     mysql ? "BIGINT AUTO_INCREMENT PRIMARY KEY" : "INTEGER PRIMARY KEY", key,
                     mysql ? ", KEY (destination, identity(128))" : ""));
  if (!mysql) session.Query("CREATE INDEX by_identity ON millrace_history_versions (identity)");
  create("parts", key +
                      ", kind INT NOT NULL, part INT NOT NULL, parts INT NOT NULL, "
                      "bytes MEDIUMBLOB NOT NULL, PRIMARY KEY (destination, id, kind, part)");
  create("claims", "destination VARBINARY(255) NOT NULL PRIMARY KEY, claim VARBINARY(16) NOT NULL");
  create("meta",
         "one INT NOT NULL PRIMARY KEY, format INT NOT NULL, store_id VARBINARY(16) NOT NULL");
  session.Query(Insert(dialect, "meta", "one, format, store_id",
                       fmt::format("1, {}, {}", kStoreFormat, SqlBytes(RandomId()))));
}

class SqlStore : public HistoryStore {
 public:
  SqlStore(std::shared_ptr<SqlDatabase> database, SqlDialect dialect)
      : database_(std::move(database)), dialect_(dialect) {}

  std::string Id() override {
    return Select("SELECT store_id FROM millrace_history_meta").at(0).at(0);
  }

  void AddVersion(const std::string& destination, const VersionRecord& record) override {
    InTransaction([&](SqlSession& session) {
      AddParts(session, destination, record.id, Kind::kContent, record.content);
      session.Query(
          Insert(dialect_, "versions", "destination, id, parent, identity, position, stored_at",
                 fmt::format("{}, {}, {}, {}, {}, {}", SqlBytes(destination), SqlBytes(record.id),
                             SqlBytes(record.parent), SqlBytes(record.identity),
                             SqlBytes(record.position), record.stored_at)));
    });
  }

  std::optional<VersionRecord> FindVersion(const std::string& destination,
                                           const std::string& id) override {
    std::optional<VersionRecord> found = FirstVersion(destination, "AND id = " + SqlBytes(id));
    if (!found) return std::nullopt;
    std::optional<std::string> content = FindParts(destination, id, Kind::kContent);
    if (!content) return std::nullopt;
    found->content = *std::move(content);
    return found;
  }

  void VisitVersions(const std::string& destination, const VersionSelection& selection,
                     const std::function<void(VersionRecord&)>& visit) override {
    // The plus stops SQLite from using the index on `destination`, which would sort for each page.
    std::string condition = "+destination = " + SqlBytes(destination);
    if (selection.identity) condition += " AND identity = " + SqlBytes(*selection.identity);
    if (const auto& part = selection.first_or_containing) {
      condition +=
          fmt::format(" AND (LENGTH(parent) = 0 OR INSTR(identity, {}) > 0)", SqlBytes(*part));
    }
    for (std::string last = "0";;) {
      std::vector<SqlSession::Row> page = Select(SelectVersions(
          selection.with_origins, fmt::format("WHERE {} AND serial > {} ORDER BY serial LIMIT {}",
                                              condition, last, kVersionsPerPage)));
      for (SqlSession::Row& row : page) {
        VersionRecord record = ToRecord(row);
        visit(record);
      }
      if (page.size() < kVersionsPerPage) return;
      last = page.back().back();
    }
  }

  std::optional<VersionRecord> LastVersion(const std::string& destination) override {
    return FirstVersion(destination, "ORDER BY serial DESC LIMIT 1");
  }

  std::vector<std::string> ListHistories(const std::string& name) override {
    std::vector<std::string> names;
    // '$' follows '#' in ASCII, so the range holds exactly the names that begin with "name#".
    for (SqlSession::Row& row :
         Select(fmt::format("SELECT destination FROM millrace_history_versions "
                            "WHERE destination = {} OR (destination >= {} AND destination < {}) "
                            "GROUP BY destination ORDER BY MAX(serial) DESC",
                            SqlBytes(name), SqlBytes(name + "#"), SqlBytes(name + "$")))) {
      names.push_back(std::move(row[0]));
    }
    return names;
  }

  void AddCheckpoint(const std::string& destination, const std::string& id,
                     const std::string& bytes) override {
    InTransaction(
        [&](SqlSession& session) { AddParts(session, destination, id, Kind::kCheckpoint, bytes); });
  }

  std::optional<std::string> FindCheckpoint(const std::string& destination,
                                            const std::string& id) override {
    return FindParts(destination, id, Kind::kCheckpoint);
  }

  std::string ClaimPruning(const std::string& destination) override {
    std::string claim = RandomId();
    InTransaction([&](SqlSession& session) {
      session.Query(fmt::format("REPLACE INTO millrace_history_claims VALUES ({}, {})",
                                SqlBytes(destination), SqlBytes(claim)));
    });
    return claim;
  }

  bool Remove(const std::string& destination, const std::string& claim,
              const std::vector<std::string>& ids) override {
    const std::string where = "WHERE destination = " + SqlBytes(destination);
    bool holds_claim = false;
    InTransaction([&](SqlSession& session) {
      holds_claim = !session
                         .Query(fmt::format(
                             "SELECT 1 FROM millrace_history_claims {} AND claim = {}{}", where,
                             SqlBytes(claim), dialect_ == SqlDialect::kMysql ? " FOR UPDATE" : ""))
                         .empty();
      for (size_t next = 0; holds_claim && next < ids.size();) {
        std::vector<std::string> some;
        while (next < ids.size() && some.size() < kIdsPerDelete) {
          some.push_back(SqlBytes(ids[next++]));
        }
        for (const char* table : {"versions", "parts"}) {
          session.Query(fmt::format("DELETE FROM millrace_history_{} {} AND id IN ({})", table,
                                    where, Join(some, ",")));
        }
      }
    });
    return holds_claim;
  }

  void Forget(const std::string& destination) override {
    InTransaction([&](SqlSession& session) {
      for (const char* table : {"versions", "parts", "claims"}) {
        session.Query(fmt::format("DELETE FROM millrace_history_{} WHERE destination = {}", table,
                                  SqlBytes(destination)));
      }
    });
  }

 private:
  void InTransaction(const std::function<void(SqlSession&)>& work) {
    database_->Use([&](SqlSession& session) {
      if (dialect_ == SqlDialect::kMysql)
        return InShortTransaction(session, [&] { work(session); });
      session.Query("BEGIN IMMEDIATE");
      work(session);
      session.Query("COMMIT");
    });
  }

  std::vector<SqlSession::Row> Select(const std::string& sql) {
    std::vector<SqlSession::Row> rows;
    database_->Use([&](SqlSession& session) { rows = session.Query(sql); });
    return rows;
  }

  std::optional<VersionRecord> FirstVersion(const std::string& destination,
                                            std::string_view clauses) {
    std::vector<SqlSession::Row> rows = Select(SelectVersions(
        true, fmt::format("WHERE destination = {} {}", SqlBytes(destination), clauses)));
    return rows.empty() ? std::nullopt : std::optional(ToRecord(rows[0]));
  }

  void AddParts(SqlSession& session, const std::string& destination, const std::string& id,
                Kind kind, std::string_view bytes) {
    const size_t parts = bytes.size() / kPartSize + 1;
    for (size_t part = 0; part < parts; ++part) {
      session.Query(Insert(dialect_, "parts", "destination, id, kind, part, parts, bytes",
                           fmt::format("{}, {}, {}, {}, {}, {}", SqlBytes(destination),
                                       SqlBytes(id), static_cast<int>(kind), part, parts,
                                       SqlBytes(bytes.substr(part * kPartSize, kPartSize)))));
    }
  }

  std::optional<std::string> FindParts(const std::string& destination, const std::string& id,
                                       Kind kind) {
    const std::vector<SqlSession::Row> rows =
        Select(fmt::format("SELECT parts, bytes FROM millrace_history_parts "
                           "WHERE destination = {} AND id = {} AND kind = {} ORDER BY part",
                           SqlBytes(destination), SqlBytes(id), static_cast<int>(kind)));
    if (rows.empty()) return std::nullopt;
    std::string bytes;
    for (const SqlSession::Row& row : rows) {
      if (row[0] == rows[0][0]) bytes += row[1];  // Skip the extra parts of a later, longer write.
    }
    return bytes;
  }

  const std::shared_ptr<SqlDatabase> database_;
  const SqlDialect dialect_;
};

}  // namespace

// This checks before it creates, since even a CREATE that does nothing goes into MySQL's binlog.
void PrepareHistoryTables(SqlSession& session, SqlDialect dialect) {
  const std::string read_format = "SELECT format FROM millrace_history_meta";
  const bool has_meta =
      !session
           .Query(dialect == SqlDialect::kMysql
                      ? "SHOW TABLES LIKE 'millrace_history_meta'"
                      : "SELECT 1 FROM sqlite_master WHERE name = 'millrace_history_meta'")
           .empty();
  if (!has_meta || session.Query(read_format).empty()) CreateTables(session, dialect);
  if (const std::string format = session.Query(read_format).at(0).at(0); format != kStoreFormat) {
    Fail(ErrorKind::kRefused,
         "the schema history has format {}, not {}; use the Millrace release that wrote it", format,
         kStoreFormat);
  }
}

std::unique_ptr<HistoryStore> MakeSqlStore(std::shared_ptr<SqlDatabase> database,
                                           SqlDialect dialect) {
  return std::make_unique<SqlStore>(std::move(database), dialect);
}

}  // namespace millrace::tsdb
