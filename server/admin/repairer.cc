#include "server/admin/repairer.h"

#include <thread>

#include "server/admin/snapshots.h"

namespace millrace::admin {
namespace {

// A request's keys are stored in hex, in a record that has to fit into a ZooKeeper node.
constexpr size_t kMostRequestBytes = size_t{100} << 10;
constexpr size_t kExtraBytesPerKey = 2;

}  // namespace

Repairer::Repairer(AdminContext& context, std::optional<int16_t> client_id,
                   std::chrono::seconds patience, RecordReader read_record)
    : context_(context),
      client_id_(context.Client(client_id)),
      delivered_(context.Options(client_id_).tables),
      patience_(patience),
      read_record_(std::move(read_record)) {}

Repairer::Outcome Repairer::Repair(const verify::TableReport& table) {
  if (table.differences.empty() && !(table.is_repaired_whole && table.is_cut_short))
    return Outcome::kNothingToRepair;
  if (!delivered_.Allows(table.source.database, table.source.table)) return Outcome::kNotDelivered;
  const QualifiedName repaired(table.source.database, table.source.table);
  if (table.is_repaired_whole) {
    Send({.repaired = repaired, .expected_rows = table.rows});
    return Outcome::kSentTable;
  }
  for (auto row = table.differences.begin(); row != table.differences.end();) {
    SnapshotRequest request{.repaired = repaired};
    for (size_t bytes = 0; row != table.differences.end() && bytes < kMostRequestBytes; ++row)
      bytes += request.keys.emplace_back(row->packed_key).size() + kExtraBytesPerKey;
    request.expected_rows = request.keys.size();
    Send(std::move(request));
  }
  return Outcome::kSentKeys;
}

void Repairer::Send(SnapshotRequest request) {
  const uint64_t number = RequestSnapshot(context_, client_id_, std::move(request));
  const auto deadline = std::chrono::steady_clock::now() + patience_;
  while (true) {
    const coordinator::DestinationRecord record = read_record_();
    const coordinator::ConsumerRecord& consumer = ConsumerIn(record, client_id_);
    if (!consumer.snapshot || consumer.snapshot->number != number) {
      const std::optional<SnapshotProgress>& progress = consumer.cursor->snapshot;
      if (progress && progress->order == number && progress->done) return;
      Fail(ErrorKind::kRefused, "the repair was cancelled");
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      Fail(ErrorKind::kUnavailable,
           "client {} has not taken the repair within {} s ({}). That order stays, as `millrace "
           "snapshot status` shows; verify again once it is done",
           client_id_, patience_.count(), coordinator::SnapshotSummary::Of(consumer)->ToString());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

}  // namespace millrace::admin
