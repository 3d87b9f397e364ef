#pragma once

#include <filesystem>
#include <memory>

#include "tsdb/history_store.h"

namespace millrace::tsdb {

// OpenSqliteStore opens the HistoryStore in a SQLite file, creating it and its folders if need be.
// Several processes may share the file. The path ":memory:" gives a store that is not saved. It
// fails as the store does, and with kRefused for another program's or format version's database.
std::unique_ptr<HistoryStore> OpenSqliteStore(const std::filesystem::path& path);

}  // namespace millrace::tsdb
