#pragma once

#include <cstdint>

#include "server/source/source.h"

namespace millrace::source {

// Retention tells how long a server keeps a binlog file after the last write to it.
struct Retention {
  enum class Origin {
    kVariables,      // binlog_expire_logs_seconds or expire_logs_days.
    kRds,            // Amazon RDS's `binlog retention hours`.
    kRdsUnset,       // Without it, RDS purges a file as soon as it can; we assume five minutes.
    kRdsUnreadable,  // The account may not read that setting, so it counts as unset.
  };

  // Takes the values of binlog_expire_logs_auto_purge, binlog_expire_logs_seconds and
  // expire_logs_days. A variable that the server lacks is empty.
  static Retention OfVariables(std::string_view auto_purge, std::string_view seconds,
                               std::string_view days);
  static Retention OfRds(std::string_view hours);

  uint64_t seconds = 0;  // 0 if files are kept forever.
  Origin origin = Origin::kVariables;
};

Retention ReadRetention(Source& source);  // Fails as Source does.

}  // namespace millrace::source
