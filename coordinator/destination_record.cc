#include "coordinator/destination_record.h"

#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace millrace::coordinator {

bool DestinationRecord::WasEditedSince(const DestinationRecord& earlier, int16_t client_id) const {
  // `previous` shows a consumer that was removed and has subscribed again.
  const auto marks = [client_id](const DestinationRecord& record) {
    const auto consumer = record.consumers.find(client_id);
    const auto before = record.previous.find(client_id);
    return std::tuple(record.HasCursor(client_id),
                      consumer != record.consumers.end() ? consumer->second.edit : 0,
                      before != record.previous.end() ? before->second : Position());
  };
  return marks(*this) != marks(earlier);
}

std::string DestinationRecord::OutputOf(int16_t client_id) const {
  for (const auto& [name, output] : outputs) {
    if (output.client_id == client_id) return name;
  }
  return "";
}

std::string DestinationRecord::LabelOf(int16_t client_id) const {
  const std::string name = OutputOf(client_id);
  return name.empty() ? fmt::format("client {}", client_id) : "output " + name;
}

// All outputs share one ZooKeeper node, where a retry holds each key again, and both are in hex.
bool DestinationRecord::IsFull(const OutputRecord& output) const {
  constexpr size_t kMostBytes = size_t{128} * 1024;
  size_t bytes = 0;
  for (const auto& [name, each] : outputs) {
    for (const StoredRow& row : each.set_aside) bytes += row.encrypted.size() + row.reason.size();
  }
  return output.set_aside.size() >= OutputRecord::kMostRows || bytes >= kMostBytes;
}

void DestinationRecord::RequireIntact() const {
  for (const auto& [id, consumer] : consumers) {
    if (consumer.damage.empty()) continue;
    Fail({ErrorKind::kCorrupt, Cause::kDamaged},
         "the cursor of client {} is damaged: {}. Restore it, or choose a position that the "
         "consumer has surely reached with `millrace cursor set`",
         id, consumer.damage);
  }
}

std::vector<Cursor> DestinationRecord::LiveCursors() const {
  std::vector<Cursor> cursors;
  if (start && !HasCursor(kCanalClientId)) cursors.push_back(*start);
  for (const auto& [id, consumer] : consumers) {
    if (consumer.cursor) cursors.push_back(*consumer.cursor);
  }
  return cursors;
}

std::optional<Cursor> DestinationRecord::NewestCursor() const {
  std::optional<Cursor> newest;
  for (Cursor& cursor : LiveCursors()) {
    if (!cursor.foreign() && (!newest || !newest->position.ProvablyCovers(cursor.position))) {
      newest = std::move(cursor);
    }
  }
  return newest;
}

std::optional<SnapshotSummary> SnapshotSummary::Of(const ConsumerRecord& consumer) {
  const std::optional<SnapshotRequest>& order = consumer.snapshot;
  const std::optional<SnapshotProgress> progress =
      consumer.cursor ? consumer.cursor->snapshot : std::nullopt;
  if (order && (!progress || progress->order != order->number))
    return SnapshotSummary{
        .state = order->paused ? SnapshotState::kPaused : SnapshotState::kWaiting,
        .expected_rows = order->expected_rows};
  if (!progress || (progress->order == SnapshotRequest::kNone && progress->rows == 0 &&
                    !progress->has_reloads()))
    return std::nullopt;
  SnapshotSummary summary{.rows = progress->rows, .expected_rows = progress->expected_rows};
  if ((!order || progress->done) && !progress->has_reloads()) {
    summary.state = progress->done ? SnapshotState::kDone : SnapshotState::kCancelled;
    return summary;
  }
  if (!progress->taken.empty())
    summary.table = progress->taken[0].first + "." + progress->taken[0].second;
  summary.problem = progress->problem;
  summary.state = order && order->paused    ? SnapshotState::kPaused
                  : summary.problem.empty() ? SnapshotState::kLoading
                                            : SnapshotState::kHeld;
  if (summary.state == SnapshotState::kLoading && !progress->done)
    summary.seconds_left = progress->seconds_left();
  return summary;
}

std::string SnapshotSummary::ToString() const {
  std::string text = fmt::format("{}: {}", NameOf(state), Counted(rows, "row"));
  if (expected_rows > rows && state != SnapshotState::kDone)
    text += fmt::format(" of about {}", expected_rows);
  if (seconds_left) text += fmt::format(", {} s left", *seconds_left);
  if (!table.empty()) text += ", in " + table;
  return problem.empty() ? text : text + "; " + problem;
}

}  // namespace millrace::coordinator
