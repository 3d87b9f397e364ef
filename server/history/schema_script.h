#pragma once

#include <filesystem>

#include "tsdb/schema.h"

namespace millrace::history {

// Reads the definitions in a UTF-8 SQL file, such as `mysqldump --no-data --databases` writes, for
// the binlog of a server of that version. Throws kInvalid, with the line, for a statement that is
// not understood.
tsdb::Schema ReadSchemaScript(const std::filesystem::path& path, uint32_t server_version);

// Returns the one CREATE TABLE in such a script. Throws kInvalid.
std::string ReadCreateTable(const std::filesystem::path& path);

}  // namespace millrace::history
