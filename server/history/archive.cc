#include "server/history/archive.h"

#include <fmt/core.h>

#include "server/history/mysql_database.h"
#include "tsdb/sql_store.h"
#include "tsdb/sqlite_store.h"

namespace millrace::history {
namespace {

// The version that was asked for comes last, so that a copy which is cut off is made again.
void CopyVersions(tsdb::HistoryStore& from, tsdb::HistoryStore& to, const std::string& destination,
                  const std::string& wanted) {
  const std::optional<tsdb::VersionRecord> last = from.FindVersion(destination, wanted);
  if (!last) return;
  for (const tsdb::VersionRecord& head : from.ListVersions(destination, std::nullopt)) {
    if (const auto checkpoint = from.FindCheckpoint(destination, head.id)) {
      to.AddCheckpoint(destination, head.id, *checkpoint);
    }
    if (const auto record = from.FindVersion(destination, head.id); record && head.id != wanted) {
      to.AddVersion(destination, *record);
    }
  }
  to.AddVersion(destination, *last);
}

}  // namespace

Archive::Archive(const config::HistorySettings& settings, std::string destination)
    : destination_(std::move(destination)),
      file_(settings.file),
      shared_(settings.shared ? OpenMysqlDatabase(*settings.shared) : nullptr),
      store_(shared_ ? tsdb::MakeSqlStore(shared_, tsdb::SqlDialect::kMysql)
                     : tsdb::OpenSqliteStore(file_)) {}

tsdb::History Archive::Open(const std::string& version) const {
  if (std::error_code absent; shared_ && std::filesystem::exists(file_, absent) &&
                              !store_->FindVersion(destination_, version)) {
    CopyVersions(*tsdb::OpenSqliteStore(file_), *store_, destination_, version);
  }
  return tsdb::History::Open(*store_, destination_, version);
}

std::string OwnTables(const config::HistorySettings& settings) {
  if (!settings.shared) return "";
  std::string pattern;
  for (const char c : settings.shared->database) {
    pattern += static_cast<unsigned char>(c) < 0x80 ? fmt::format("\\x{:02x}", c) : std::string{c};
  }
  return fmt::format("{}\\.{}", pattern, tsdb::kHistoryTables);
}

}  // namespace millrace::history
