#pragma once

#include <map>
#include <string>

#include "server/filter/table_filter.h"
#include "server/source/live_schema.h"

namespace millrace::history {

// Drift is the result of comparing the model with the source's live tables.
struct Drift {
  size_t agreeing = 0;
  std::map<tsdb::TableName, std::string> differing;
  // Tables for which one side has no definition. A stream looks them up when it meets their rows.
  std::map<tsdb::TableName, std::string> unknown;
};

// Applies the binlog's DDL to `model` up to the present, and then compares it with the live tables.
// Throws what the source throws.
Drift FindDrift(source::Source& source, source::Checkpoint& model,
                const filter::TableFilter& tables);

}  // namespace millrace::history
