#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/mutex.h"

namespace millrace::apply {

inline constexpr std::string_view kUtc = "'+00:00'";

// TimeZones lists, as SQL, the zones that a source's session may have had. The binlog does not say
// which one wrote a row, so CheckedWriter tries them. The Applier owns it; any thread may call.
class TimeZones {
 public:
  // The likeliest first: UTC, the target's own, offsets from whole hours down to minutes, and then
  // the named ones. A target need not know them all.
  static const std::vector<std::string>& All();

  // The zones that have worked for a table's rows, the latest first. At first, that is only UTC.
  std::vector<std::string> Recent(uint64_t table_id);
  void Remember(uint64_t table_id, const std::string& zone);

 private:
  Mutex mutex_;
  std::map<uint64_t, std::vector<std::string>> recent_ GUARDED_BY(mutex_);
};

}  // namespace millrace::apply
