#pragma once

#include <chrono>
#include <map>
#include <unordered_set>

#include "base/spill_file.h"
#include "server/binlog/change_sink.h"
#include "server/snapshot/keyed_table.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {

// WholeTable reads a table, which needs no key, as it is at one position of the stream. A
// Snapshotter owns it, on the stream's thread, so the stream waits while the rows go to a spill
// file. It throws kUnavailable if the table is too busy or the stream lags, and passes on the
// errors of the source and the disk.
//
// A read sees all that the stream had passed when it was opened, and nothing beyond its high mark.
// It may or may not see a change between the two, so the count of a row changed in that span is in
// doubt. If there are such rows, a second read follows whose span changes only other rows. The
// first read, plus the changes logged since, gives the counts that the second leaves in doubt.
class WholeTable {
 public:
  struct Task {
    const config::MysqlSettings& source;
    const std::filesystem::path& spool_folder;
    std::stop_token stop;
    KeyedTable table;
    std::shared_ptr<const binlog::PreparedTable> prepared;
    uint64_t rate;                         // See SnapshotRequest::rate.
    std::function<bool()> is_interrupted;  // Ends a long read with kUnavailable.
  };

  // Only the constructor uses `session`. After DDL on the table, make a new object.
  WholeTable(mysql::RowSession& session, Task task);

  // Call it for each rows event of this table.
  void Observe(const rows::RowReader& event);
  // Call it if the table may have changed in a way that the binlog does not show, as by a cascade.
  void Spoil();
  // Call it between transactions. Returns how long the next call can wait, or nothing once it has
  // the rows as they are at `position`. Send those before the stream moves on.
  std::optional<std::chrono::milliseconds> TakeTurn(const Position& position);

  uint64_t rows() const;
  // A slow read would keep DDL waiting, so the rate is kept by a pause afterwards.
  std::chrono::milliseconds rest() const {
    return std::chrono::milliseconds(task_.rate == 0 ? 0 : 1000 * rows() / task_.rate);
  }
  // Sends the entries between BEGIN and END.
  void Send(const binlog::EventPlace& place, binlog::ChangeSink& sink);

 private:
  using Clock = std::chrono::steady_clock;
  // A hash of the columns whose text is surely the same in the binlog and from a SELECT. Rows with
  // the same one are in doubt together.
  using Group = size_t;

  struct Read {
    std::unique_ptr<mysql::RowSession> session;
    std::optional<SpilledRecords> rows;  // Fetched at once if the engine has no consistent reads.
    Clock::time_point opened;
    HighMark high;
    std::unordered_set<Group> doubtful;
    bool is_spoiled = false;  // Any row may be in doubt.
  };

  void Open(const Position& position);
  void AwaitUnlocked(mysql::RowSession& session) const;
  void Note(std::span<const rows::Cell> identity, std::span<const rows::Cell> image, int count);
  bool CanSettle() const;
  void Settle();
  void Retire();
  SpilledRecords Fetch(Read& read, const std::function<bool(std::string_view row)>& keep);
  bool IsDoubtful(std::string_view row);

  const Task task_;
  const std::string server_uuid_;
  const bool has_consistent_reads_;
  const size_t width_;  // The cells in a full image.
  const std::vector<size_t> identity_;
  const rows::RowLayout identity_layout_;
  const HighMark start_;  // No read is opened while the stream lags behind it.

  std::optional<Read> read_;  // Until the stream has reached its high mark.
  std::optional<Read> base_;  // An earlier read, whose doubtful rows the next must avoid.
  // By how much the count of each kept image has changed since the high mark of `base_`.
  std::map<std::pair<Group, std::string>, int64_t> changes_;
  size_t change_bytes_ = 0;
  std::unique_ptr<mysql::RowSession> spare_;
  std::optional<Clock::time_point> first_opened_;
  size_t reads_ = 0;
  Clock::time_point open_at_;

  std::optional<SpilledRecords> selected_;
  std::map<std::string, uint64_t> logged_;  // Rows to send besides: kept images, with counts.
  rows::RowReader identities_;
  rows::RowReader values_;
};

}  // namespace millrace::snapshot
