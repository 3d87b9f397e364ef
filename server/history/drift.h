#pragma once

#include <map>
#include <string>

#include "server/filter/table_filter.h"
#include "server/source/live_schema.h"

namespace millrace::history {

struct Drift {
  size_t agreeing = 0;
  std::map<tsdb::TableName, std::string> differing;
  // One side has no definition to compare. A stream finds these out when it meets their rows.
  std::map<tsdb::TableName, std::string> unknown;
};

// Brings `model` up to the present by the binlog's DDL, and holds it against the live tables.
Drift FindDrift(source::Source& source, source::Checkpoint& model,
                const filter::TableFilter& tables);

}  // namespace millrace::history
