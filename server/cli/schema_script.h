#pragma once

#include <filesystem>

#include "tsdb/schema.h"

namespace millrace::cli {

// The definitions in a UTF-8 SQL file such as `mysqldump --no-data --databases` writes, for a
// binlog of that version. Throws kInvalid, naming the line, for one that is not understood.
tsdb::Schema ReadSchemaScript(const std::filesystem::path& path, uint32_t server_version);

// The one CREATE TABLE in such a script. Throws kInvalid.
std::string ReadCreateTable(const std::filesystem::path& path);

}  // namespace millrace::cli
