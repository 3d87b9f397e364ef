#pragma once

#include <memory>
#include <string>

#include "server/config/settings.h"
#include "tsdb/history.h"
#include "tsdb/sql_database.h"

namespace millrace::history {

// One destination's schema history, in the store that its settings choose. Any thread may call.
class Archive {
 public:
  // A shared store is not connected to yet.
  Archive(const config::HistorySettings& settings, std::string destination);

  const std::string& name() const { return destination_; }  // As in Canal's own tables.
  const std::string& destination() const { return destination_; }
  tsdb::HistoryStore& store() const { return *store_; }
  // Where Canal's own tables may be; null for the embedded store.
  tsdb::SqlDatabase* shared_database() const { return shared_.get(); }

  // History::Open. A version that only the embedded store has is first copied to the shared one,
  // with all others, so that a destination can move there.
  tsdb::History Open(const std::string& version) const;

 private:
  std::string destination_;
  std::filesystem::path file_;
  std::shared_ptr<tsdb::SqlDatabase> shared_;
  std::unique_ptr<tsdb::HistoryStore> store_;
};

// A table filter for the shared store's own tables, which may be in the source's binlog.
std::string OwnTables(const config::HistorySettings& settings);

}  // namespace millrace::history
