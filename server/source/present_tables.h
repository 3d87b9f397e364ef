#pragma once

#include "server/binlog/lookups.h"
#include "server/source/ddl_ahead.h"

namespace millrace::source {

// PresentTables looks at the source's current tables to learn the effect of session settings that
// the binlog does not record. A DDL context owns it, and calls it on the stream's thread for the
// statement being decoded. Each call connects to the source, and fails as Source does.
class PresentTables {
 public:
  explicit PresentTables(Connector connect) : connect_(std::move(connect)) {}

  // Returns the created table's engine, or "" if later DDL dropped the table or changed its engine.
  std::string EngineOf(const binlog::LoggedStatement& create, const std::string& likely);
  bool StillExists(const binlog::LoggedStatement& logged);  // Under any name.
  // Returns the table's first TIMESTAMP column if it has ON UPDATE, or else "".
  std::string SelfUpdatingColumn(const tsdb::TableName& table);

 private:
  struct Outcome {
    std::optional<tsdb::TableName> name;  // Nothing if the table was dropped.
    bool has_new_engine = false;
  };

  // Follows the statement's table through all later DDL.
  Outcome Follow(Source& source, const binlog::LoggedStatement& logged);

  const Connector connect_;
  DdlAhead ahead_;
};

}  // namespace millrace::source
