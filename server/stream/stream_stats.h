#pragma once

#include <chrono>
#include <cstdint>

namespace millrace::stream {

// StreamStats counts what has passed through one consumer's buffer, across restarts of its reader.
struct StreamStats {
  struct Stage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
    uint64_t rows = 0;
    uint32_t time = 0;  // Of the last transaction that got there.
  };

  Stage put;
  Stage got;  // With repeats.
  Stage acked;
  uint64_t transactions = 0;
  uint64_t replays = 0;  // Times that batches which were handed out had to come again.
  uint64_t reconnects = 0;
  uint64_t binlog_bytes = 0;
  std::chrono::nanoseconds waited_for_room{};
};

}  // namespace millrace::stream
