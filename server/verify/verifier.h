#pragma once

#include <chrono>
#include <functional>

#include "server/apply/mapping.h"
#include "server/config/settings.h"
#include "server/filter/table_filter.h"
#include "server/verify/report.h"

namespace millrace::verify {

struct Plan {
  config::MysqlSettings source;
  config::MysqlSettings target;
  filter::TablePatterns tables;
  apply::Mapping mapping;
  std::string applier;
  std::chrono::seconds patience;
  size_t most_keys = 0;  // Listed in the whole report.
  // The total is the source's estimate.
  std::function<void(const tsdb::TableName& table, uint64_t rows, uint64_t total)> on_progress;
};

// Compares the source's tables with their copies. It only reads.
Report Verify(const Plan& plan);

}  // namespace millrace::verify
