#pragma once

#include <cstdint>

#include "server/source/source.h"

namespace millrace::source {

// How long after its last write a server purges a binlog file.
struct Retention {
  enum class Origin {
    kVariables,      // binlog_expire_logs_seconds or expire_logs_days.
    kRds,            // Amazon RDS's `binlog retention hours`.
    kRdsUnset,       // RDS then purges a file as soon as it can, which is taken to be minutes.
    kRdsUnreadable,  // The account may not read that setting, so it counts as unset.
  };

  uint64_t seconds = 0;  // 0 for never.
  Origin origin = Origin::kVariables;
};

Retention ReadRetention(Source& source);

}  // namespace millrace::source
