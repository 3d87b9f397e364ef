#pragma once

#include <array>
#include <map>
#include <optional>

#include "coordinator/destination_record.h"
#include "coordinator/status.h"
#include "server/stream/entry_buffer.h"

namespace millrace::destination {

// Traffic counts the client requests that have named one destination.
struct Traffic {
  static constexpr std::array<double, 4> kLatencyBoundsMs = {2.5, 10, 25, 100};

  std::map<std::string_view, uint64_t> packets;  // By type; gets only if they gave entries.
  std::map<int, uint64_t> errors;                // By code.
  uint64_t empty_batches = 0;
  uint64_t bytes = 0;
  std::array<uint64_t, kLatencyBoundsMs.size() + 1> latencies{};  // Not cumulative.
  double latency_sum_ms = 0;
};

struct ConsumerReport {
  stream::EntryBuffer::Reading buffer;
  Position stored;
  Position needed;  // Before `stored` while an XA transaction is open.
  std::optional<coordinator::SnapshotSummary> snapshot;
};

// Report describes a destination on this node at one moment, for the metrics and the status page.
struct Report {
  std::string name;
  bool leads = false;  // If not, only `status.problem` and `traffic` count.
  int32_t term = 0;
  coordinator::LeaderStatus status;
  std::optional<config::MysqlSettings> source;
  config::BufferSettings buffer;
  std::optional<size_t> drifted_tables;
  std::map<int16_t, ConsumerReport> consumers;
  std::shared_ptr<const coordinator::DestinationRecord> record =
      std::make_shared<coordinator::DestinationRecord>();  // As last saved.
  bool is_managed = false;                                 // It belongs to the admin API.
  Traffic traffic;
};

}  // namespace millrace::destination
