#pragma once

#include <map>
#include <memory>

#include "server/binlog/lookups.h"
#include "server/source/source.h"

namespace millrace::source {

// DdlDefaults holds the source's settings that shape DDL, and that the binlog does not record.
struct DdlDefaults {
  static DdlDefaults Read(Source& source);

  uint32_t version = 0;
  bool fold_names = false;
  std::map<std::string, std::string> collations;  // By database.
  Position read_at;                               // The binlog's end after those were read.
  bool utf8_is_mb4 = false;  // From MariaDB's global old_mode, since a session's is not logged.
  std::string engine;
};

// Makes the context that adds the properties of proto/exact_ddl.h to one decoder's statements. It
// calls `connect` for what only the source can tell, and then fails as Source does.
std::unique_ptr<binlog::DdlContext> MakeDdlContext(const DdlDefaults& defaults, Connector connect);

}  // namespace millrace::source
