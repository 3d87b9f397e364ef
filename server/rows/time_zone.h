#pragma once

#include <string>

namespace millrace::rows {

// The zone that TIMESTAMP values are shown in. Cheap to copy; safe to share between threads.
class TimeZone {
 public:
  // Takes "Asia/Shanghai", "UTC", "+08:00" or "GMT+8" (east of Greenwich). Throws kInvalid.
  static TimeZone Named(const std::string& name);
  // The name of this process's zone, in a form that Named takes on another machine too.
  static std::string LocalName();
};

}  // namespace millrace::rows
