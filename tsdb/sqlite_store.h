#pragma once

#include <filesystem>
#include <memory>

#include "tsdb/history_store.h"

namespace millrace::tsdb {

// Opens the store in a SQLite file, creating it and its folders if need be. Several connections
// and processes may have one file open. The path ":memory:" gives a store that is not kept.
// Throws kRefused for a database of another program or format version.
std::unique_ptr<HistoryStore> OpenSqliteStore(const std::filesystem::path& path);

}  // namespace millrace::tsdb
