#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "base/mutex.h"
#include "server/config/settings.h"
#include "server/source/source.h"
#include "tsdb/history.h"
#include "tsdb/sql_database.h"

namespace millrace::history {

// Installation says whose history it is, since several may share a store and a destination's name.
struct Installation {
  std::string id;       // Empty until one is stored. The history's key is then the plain name.
  std::string version;  // A schema version that one of its cursors names, if it has any.
};

// SchemaHistory opens one destination's history of table definitions, in the embedded or the shared
// store. A destination or a command owns it, and any thread may call it; its lock is never held
// during a call to the store. It throws what the store throws.
class SchemaHistory {
 public:
  // This does not connect to a shared store yet. That store's calls throw kCancelled after a stop.
  SchemaHistory(const config::HistorySettings& settings, std::string name,
                Installation installation = {}, std::stop_token stop = {});

  const std::string& name() const { return name_; }  // As in Canal's own tables.
  // Returns the history's key in the store: the name for the first installation that used it, and
  // "name#id" for any other. The first call may ask the store.
  std::string destination() const;
  tsdb::HistoryStore& store() const { return *store_; }
  // Where Canal's own tables may be; null for the embedded store.
  tsdb::SqlDatabase* shared_database() const { return shared_.get(); }

  // Opens the history at `version`. If only the embedded store or another key has that version, its
  // history is first copied here, so that a destination can move.
  tsdb::History Open(const std::string& version) const;
  // Helps an installation that has lost its cursors or its history, by copying the latest history
  // of this name that was read from `source`, if there is one.
  void Inherit(source::Source& source) const;
  bool NameHasHistory() const;  // For any installation.

 private:
  std::string ChooseKey() const;
  bool CopyHistoryWith(const std::string& version) const;
  void CopyHistory(tsdb::HistoryStore& from, const std::string& key, const std::string& last) const;

  std::string name_;
  Installation installation_;
  std::filesystem::path file_;
  std::shared_ptr<tsdb::SqlDatabase> shared_;
  std::unique_ptr<tsdb::HistoryStore> store_;
  mutable Mutex mutex_;
  mutable std::string key_ GUARDED_BY(mutex_);  // Set once.
};

// Returns a filter that matches the shared store's own tables, which may be in the source's binlog.
std::string OwnTables(const config::HistorySettings& settings);

}  // namespace millrace::history
