#pragma once

#include <chrono>

#include "server/admin/admin_context.h"
#include "server/verify/report.h"

namespace millrace::admin {

// Repairer has a destination send one consumer the rows that `verify` has found to differ, as
// snapshots. The caller owns it and the context, which must outlive it, and uses it from one
// thread. It throws kRefused if the consumer has no cursor or another snapshot, or if a repair is
// cancelled.
class Repairer {
 public:
  enum class Outcome { kNothingToRepair, kNotDelivered, kSentTable, kSentKeys };
  using RecordReader = std::function<coordinator::DestinationRecord()>;

  // `read_record` gives the stored record as it is now. It is polled during a repair.
  Repairer(AdminContext& context, std::optional<int16_t> client_id, std::chrono::seconds patience,
           RecordReader read_record);

  int16_t client_id() const { return client_id_; }
  // Returns once the consumer has taken the rows. Throws kUnavailable if one request takes longer
  // than `patience`, and leaves that request in place.
  Outcome Repair(const verify::TableReport& table);

 private:
  void Send(SnapshotRequest request);

  AdminContext& context_;
  const int16_t client_id_;
  const filter::TableFilter delivered_;
  const std::chrono::seconds patience_;
  const RecordReader read_record_;
};

}  // namespace millrace::admin
