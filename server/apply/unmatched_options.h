#pragma once

#include <atomic>

#include "base/mutex.h"
#include "client/unit.h"
#include "server/apply/mapping.h"

namespace millrace::apply {

// Warns if the filter or a --map rule matches none of `tables`, the value of exact::kTables. That
// is not an error, since the table may be created later.
void WarnOfUnmatchedOptions(std::string_view tables, const Mapping& mapping);

// UnmatchedColumnRules warns if a --map rule names a column that the first row inserted into its
// table lacks. The Applier owns it, and any thread may call it.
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
