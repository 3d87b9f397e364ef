#pragma once

#include <atomic>

#include "base/mutex.h"
#include "client/unit.h"
#include "server/apply/mapping.h"

namespace millrace::apply {

// Warns if the filter, or a rule of the mapping, matches none of the tables of an exact::kTables.
// That is no error, since a table may be yet to come.
void WarnOfUnmatchedOptions(std::string_view tables, const Mapping& mapping);

// Warns of a rule for a column that its table's first new row lacks. Any thread may call.
class UnmatchedColumnRules {
 public:
  explicit UnmatchedColumnRules(const Mapping& mapping) : unchecked_(mapping.NamedColumns()) {}

  void Check(const client::Unit& unit);

 private:
  Mutex mutex_;
  std::map<tsdb::TableName, std::set<std::string>> unchecked_ GUARDED_BY(mutex_);
  std::atomic<bool> is_done_ = unchecked_.empty();
};

}  // namespace millrace::apply
