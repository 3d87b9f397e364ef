#include "server/history/schema_history.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "server/history/key_cipher.h"
#include "server/history/mysql_database.h"
#include "tsdb/sql_store.h"
#include "tsdb/sqlite_store.h"

namespace millrace::history {
namespace {

// The id of a name's first installation is stored as the checkpoint of this id, which no version
// has.
constexpr const char* kOwnerMark = "owner";

bool WasReadFrom(source::Source& source, const Position& position) {
  const source::ServerFacts& facts = source.facts();
  const bool is_same_server = position.server_uuid == facts.uuid;
  // MariaDB's server ids and GTIDs are plain numbers, which unrelated servers may share.
  if (facts.mariadb()) {
    return is_same_server &&
           std::ranges::count(facts.files, position.file, &source::BinlogFile::name) > 0 &&
           source.CreationTime(position.file) == position.file_created;
  }
  return is_same_server ||
         (position.gtids && !position.gtids->empty() && position.gtids->IsSubsetOf(facts.executed));
}

}  // namespace

SchemaHistory::SchemaHistory(const config::HistorySettings& settings, std::string name,
                             Installation installation, std::stop_token stop)
    : name_(std::move(name)),
      installation_(std::move(installation)),
      file_(settings.file),
      shared_(settings.shared ? OpenMysqlDatabase(*settings.shared, std::move(stop)) : nullptr),
      store_(shared_ ? tsdb::MakeSqlStore(shared_, tsdb::SqlDialect::kMysql)
                     : tsdb::OpenSqliteStore(file_)) {}

std::string SchemaHistory::destination() const {
  MutexLock lock(mutex_);
  if (!key_.empty()) return key_;
  lock.unlock();
  std::string key = ChooseKey();
  lock.lock();
  if (key_.empty()) key_ = std::move(key);
  return key_;
}

std::string SchemaHistory::ChooseKey() const {
  if (!shared_ || installation_.id.empty()) return name_;
  const std::string own_key = name_ + "#" + installation_.id;
  std::optional<std::string> owner = store_->FindCheckpoint(name_, kOwnerMark);
  if (!owner && !store_->LastVersion(own_key) &&
      (!store_->LastVersion(name_) || store_->FindVersion(name_, installation_.version))) {
    store_->AddCheckpoint(name_, kOwnerMark, installation_.id);  // The first one stays.
    owner = store_->FindCheckpoint(name_, kOwnerMark);
  }
  return owner == installation_.id ? name_ : own_key;
}

tsdb::History SchemaHistory::Open(const std::string& version) const {
  try {
    return tsdb::History::Open(*store_, destination(), version);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused || !CopyHistoryWith(version)) throw;
  }
  return tsdb::History::Open(*store_, destination(), version);
}

// A version's id is a hash of everything that led to it, so it means the same in any store.
bool SchemaHistory::CopyHistoryWith(const std::string& version) const {
  if (!shared_ || store_->FindVersion(destination(), version)) return false;
  const auto copies = [&](tsdb::HistoryStore& from, const std::string& key) {
    if (!from.FindVersion(key, version)) return false;
    CopyHistory(from, key, version);
    return true;
  };
  if (std::error_code absent;
      std::filesystem::exists(file_, absent) && copies(*tsdb::OpenSqliteStore(file_), name_)) {
    return true;
  }
  return std::ranges::any_of(store_->ListHistories(name_),
                             [&](const std::string& key) { return copies(*store_, key); });
}

// `last` is copied last, so that an interrupted copy lacks it and is made again.
void SchemaHistory::CopyHistory(tsdb::HistoryStore& from, const std::string& key,
                                const std::string& last) const {
  const auto copy = [&](const std::string& id) {
    if (const auto checkpoint = from.FindCheckpoint(key, id)) {
      store_->AddCheckpoint(destination(), id, *checkpoint);
    }
    if (const auto record = from.FindVersion(key, id)) store_->AddVersion(destination(), *record);
  };
  KeyCipher::CopySecret(from, *store_, key, destination());
  from.VisitVersions(key, {.with_origins = false}, [&](const tsdb::VersionRecord& head) {
    if (head.id != last) copy(head.id);
  });
  copy(last);
}

void SchemaHistory::Inherit(source::Source& source) const {
  if (!shared_ || store_->FindVersion(destination(), installation_.version)) return;
  for (const std::string& key : store_->ListHistories(name_)) {
    if (key == destination()) continue;
    source.Refresh();
    const std::optional<tsdb::VersionRecord> last = store_->LastVersion(key);
    if (last && WasReadFrom(source, tsdb::OriginOf(*last).after)) {
      return CopyHistory(*store_, key, last->id);
    }
  }
}

bool SchemaHistory::NameHasHistory() const { return !store_->ListHistories(name_).empty(); }

std::string OwnTables(const config::HistorySettings& settings) {
  if (!settings.shared) return "";
  std::string pattern;
  for (const char c : settings.shared->database) {
    pattern += static_cast<unsigned char>(c) < 0x80 ? fmt::format("\\x{:02x}", c) : std::string{c};
  }
  return fmt::format("{}\\.{}", pattern, tsdb::kHistoryTables);
}

}  // namespace millrace::history
