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

// Whose history it is. Several installations may share a store and a destination's name.
struct Installation {
  std::string id;       // Empty if none is stored yet; the history is then the one under the name.
  std::string version;  // One that its cursors name; empty if it has none.
};

// One destination's schema history, in the store that its settings choose. Any thread may call.
class SchemaHistory {
 public:
  // A shared store is not connected to yet. Its calls throw kCancelled once `stop` is requested.
  SchemaHistory(const config::HistorySettings& settings, std::string name,
                Installation installation = {}, std::stop_token stop = {});

  const std::string& name() const { return name_; }  // As in Canal's own tables.
  // The history's key in the store: the name for the first installation that has used it, and
  // "name#id" for any other. The first call asks the store.
  std::string destination() const;
  tsdb::HistoryStore& store() const { return *store_; }
  // Where Canal's own tables may be; null for the embedded store.
  tsdb::SqlDatabase* shared_database() const { return shared_.get(); }

  // History::Open. If only the embedded store or another key has the version, that history is first
  // copied here, so that a destination can move.
  tsdb::History Open(const std::string& version) const;
  // For an installation that has lost its cursors or its history: copies the latest history of this
  // name that was read from that source, if there is one.
  void Inherit(source::Source& source) const;
  bool NameHasHistory() const;  // That of any installation.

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

// A table filter for the shared store's own tables, which may be in the source's binlog.
std::string OwnTables(const config::HistorySettings& settings);

}  // namespace millrace::history
