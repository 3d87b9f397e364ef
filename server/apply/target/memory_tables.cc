#include "server/apply/target/memory_tables.h"

#include <spdlog/spdlog.h>

#include <set>

#include "base/crypto.h"

namespace millrace::apply {

// Lists the MEMORY tables by their source names, including any whose staging table is in MEMORY.
std::vector<QualifiedName> MemoryTables::List(mysql::SqlConnection& sql,
                                              const std::string& condition) {
  const auto select = [&sql](const std::string& where) {
    return TablesWhere(sql, "table_type = 'BASE TABLE' AND " + where);
  };
  std::set<tsdb::TableName> tables = select("engine = 'MEMORY' AND " + condition);
  const std::set<tsdb::TableName> staged =
      select("table_schema = 'millrace_apply' AND engine = 'MEMORY' AND table_name LIKE 'new%'");
  if (!staged.empty()) {
    for (const tsdb::TableName& table : select(condition)) {
      if (staged.contains(StagingNameOf(table))) tables.insert(table);
    }
  }
  std::vector<QualifiedName> names;
  for (const tsdb::TableName& table : tables) {
    for (const tsdb::TableName& name : catalog_.SourcesOf(table)) {
      if (!IsNeverCopied(name.database)) names.emplace_back(name.database, name.table);
    }
  }
  return names;
}

void MemoryTables::CreateMarker(mysql::SqlConnection& sql) {
  sql.Execute(fmt::format(
      "CREATE TABLE IF NOT EXISTS {0} (id INT PRIMARY KEY, is_whole BOOL NOT NULL) ENGINE = MEMORY;"
      "INSERT IGNORE INTO {0} VALUES (1, TRUE)",
      QuoteTable(marker_)));
  has_marker_ = true;
}

void MemoryTables::Open(std::string_view record) {
  MutexLock lock(session_mutex_);
  marker_ = RestartMarkerOf(record);
  session_.Use([this](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    has_marker_ = HasTable(sql, marker_);
    if (!has_marker_ && !List(sql, "TRUE").empty()) CreateMarker(sql);
  });
  are_refilling_ = false;  // Another instance may have gone on meanwhile.
  Request({});
  lock.unlock();
  CheckForRestart();
}

void MemoryTables::NoteDdl(const tsdb::TableName& table) {
  const MutexLock lock(session_mutex_);
  if (has_marker_ && !are_refilling_) return;
  session_.Use([&](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    if (!has_marker_) {
      if (!List(sql, TableCondition(table)).empty()) CreateMarker(sql);
      return;
    }
    // The server may have received the request only after it had passed this statement.
    std::vector<QualifiedName> tables = refill().tables;
    const size_t known = tables.size();
    for (QualifiedName& name : List(sql, "TRUE")) {
      if (std::ranges::count(tables, name) == 0) tables.push_back(std::move(name));
    }
    if (tables.size() > known) Request(std::move(tables));
  });
}

void MemoryTables::CheckForRestart() {
  const MutexLock lock(session_mutex_);
  if (!has_marker_) return;
  session_.Use([this](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    const std::vector<SqlRow> rows = sql.Query("SELECT is_whole FROM " + QuoteTable(marker_));
    if (!rows.empty() && (rows[0].at(0) == "1" || are_refilling_)) return;
    std::vector<QualifiedName> tables = List(sql, "TRUE");
    are_refilling_ = !tables.empty();
    if (are_refilling_) {
      spdlog::warn("a restart of the target has emptied {}; loading the rows again",
                   Counted(tables.size(), "MEMORY table"));
    }
    Request(std::move(tables));
    sql.Execute(
        fmt::format("REPLACE INTO {} VALUES (1, {})", QuoteTable(marker_), !are_refilling_));
  });
}

void MemoryTables::Request(std::vector<QualifiedName> tables) {
  const MutexLock lock(refill_mutex_);
  refill_ = {tables.empty() ? "" : ToHex(RandomBytes(8)), std::move(tables)};
}

Refill MemoryTables::refill() const {
  const MutexLock lock(refill_mutex_);
  return refill_;
}

// If the target has restarted again, the marker has no row to update, and the next check sees that.
void MemoryTables::FinishRefill(std::string_view id) {
  const MutexLock lock(session_mutex_);
  if (id != refill().id) return;
  session_.Use([this](mysql::SqlConnection& sql) REQUIRES(session_mutex_) {
    sql.Execute(fmt::format("UPDATE {} SET is_whole = TRUE", QuoteTable(marker_)));
  });
  are_refilling_ = false;
  Request({});
  spdlog::info("the MEMORY tables are loaded, and in step");
}

}  // namespace millrace::apply
