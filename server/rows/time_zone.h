#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace millrace::rows {

// TimeZone is the zone that TIMESTAMP values are shown in. It is an immutable value that is cheap
// to copy, and any thread may use it.
class TimeZone {
 public:
  TimeZone() = default;  // UTC.

  // Takes "Asia/Shanghai", "UTC", "+08:00" or "GMT+8" (east of Greenwich). Throws kInvalid.
  static TimeZone Named(const std::string& name);
  // The name of this process's zone, in a form that Named takes on another machine too. Throws
  // kInvalid if the zone has daylight saving time and no name.
  static std::string LocalName();

  // Seconds east of Greenwich at a Unix time.
  int32_t OffsetAt(uint32_t time) const {
    if (time >= final_since_) return final_offset_;
    return std::ranges::upper_bound(*earlier_, time, {}, &Period::end)->offset;
  }

 private:
  struct Period {
    uint32_t end;  // Exclusive.
    int32_t offset;
  };

  std::shared_ptr<const std::vector<Period>> earlier_;  // Those before `final_since_`, in order.
  uint32_t final_since_ = 0;
  int32_t final_offset_ = 0;
};

}  // namespace millrace::rows
