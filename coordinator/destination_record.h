#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "proto/cursor.h"

namespace millrace::coordinator {

struct ConsumerRecord {
  std::string filter;
  bool subscribed = true;
  std::optional<Cursor> cursor;  // Missing only where Canal had stored none yet.

  bool operator==(const ConsumerRecord&) const = default;
};

// All that a destination keeps across restarts, but for the schema history.
struct DestinationRecord {
  std::optional<Cursor> start;  // Where it first started.
  std::string time_zone;
  uint32_t term = 0;  // Raised at each start; it keeps the batch ids of two runs apart.
  std::map<int16_t, ConsumerRecord> consumers;

  bool operator==(const DestinationRecord&) const = default;
};

}  // namespace millrace::coordinator
