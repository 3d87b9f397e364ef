#pragma once

#include <chrono>
#include <functional>

#include "server/config/settings.h"
#include "server/filter/table_filter.h"
#include "server/verify/recheck.h"

namespace millrace::verify {

// Plan holds the options of `millrace verify`.
struct Plan {
  config::MysqlSettings source;
  config::MysqlSettings target;
  filter::TablePatterns tables;
  apply::Mapping mapping;
  std::string applier;
  std::chrono::seconds patience;
  size_t most_keys = 0;  // How many differing rows the whole report may list.
  // `total` is the source's estimate.
  std::function<void(const tsdb::TableName& table, uint64_t rows, uint64_t total)> on_progress;
};

// Verify compares the source's tables with their copies, and only reads. A table that cannot be
// compared gets a problem in the report. Wrong options and lost connections throw.
Report Verify(const Plan& plan);

// CompareTable is Verify's step for one table. It sets `lag_doubt` if a difference may be lag.
void CompareTable(const TablePair& pair, const AwaitTarget& await, size_t most_keys,
                  const std::function<void()>& on_chunk, TableReport& report,
                  std::string& lag_doubt);

}  // namespace millrace::verify
