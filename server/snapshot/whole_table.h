#pragma once

#include <chrono>
#include <map>
#include <unordered_set>

#include "base/spill_file.h"
#include "server/binlog/change_sink.h"
#include "server/snapshot/keyed_table.h"
#include "server/snapshot/watermarks.h"

namespace millrace::snapshot {

// Reads a whole table as it is at one place of the stream. It needs no key.
//
// A read sees all that the stream had passed when it was opened, and nothing behind the binlog's
// end just afterwards. Between the two, it may or may not see a change. So it tells the true count
// of each row that the stream did not change in that span. If there were such changes, a second
// read follows whose span has changes of other rows only. The first read and the logged changes
// since then give the counts that the second leaves in doubt.
//
// It works on the stream's thread, so the stream stands still while the rows go to a spool.
class WholeTable {
 public:
  struct Task {
    const config::MysqlSettings& source;
    const std::filesystem::path& spool_folder;
    std::stop_token stop;
    KeyedTable table;
    std::shared_ptr<const binlog::PreparedTable> prepared;
    uint64_t rate;                         // As SnapshotRequest has it.
    std::function<bool()> is_interrupted;  // Ends a long read with kUnavailable.
  };

  // `session` is used only here. DDL on the table calls for a new object.
  WholeTable(mysql::RowSession& session, Task task);

  // Takes in each rows event of this table.
  void Observe(const rows::RowReader& event);
  // The table may have changed here in a way that the binlog does not show, as by a cascade.
  void Spoil();
  // Between transactions. Returns how long it can do without another turn, or nothing if it has the
  // rows as they are at `position`. Those must be sent before the stream moves on.
  std::optional<std::chrono::milliseconds> TakeTurn(const Position& position);

  uint64_t rows() const;
  // A slow read would keep DDL waiting, so the rate is kept by a pause afterwards.
  std::chrono::milliseconds rest() const {
    return std::chrono::milliseconds(task_.rate == 0 ? 0 : 1000 * rows() / task_.rate);
  }
  // What goes between the transaction's markers.
  void Send(const binlog::EventPlace& place, binlog::ChangeSink& sink);

 private:
  using Clock = std::chrono::steady_clock;
  // A hash of the columns whose text is surely the same in the binlog and from a SELECT. Rows with
  // the same one are in doubt together.
  using Group = size_t;

  struct Read {
    std::unique_ptr<mysql::RowSession> session;
    std::optional<SpilledRecords>
        rows;  // Where there are no consistent reads, they are fetched at once.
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
  const size_t width_;  // Of a whole image.
  const std::vector<size_t> identity_;
  const rows::RowLayout identity_layout_;
  const HighMark start_;  // No read is opened while the stream lags behind it.

  std::optional<Read> read_;  // Until the stream has reached its high mark.
  std::optional<Read> base_;  // An earlier one.
  // By how much the count of each kept image has changed since the high mark of `base_`.
  std::map<std::pair<Group, std::string>, int64_t> changes_;
  size_t change_bytes_ = 0;
  std::unique_ptr<mysql::RowSession> spare_;
  std::optional<Clock::time_point> first_opened_;
  size_t reads_ = 0;
  Clock::time_point open_at_;

  std::optional<SpilledRecords> selected_;
  std::map<std::string, uint64_t> logged_;  // Kept images that go with those, and how many of each.
  rows::RowReader identities_;
  rows::RowReader values_;
};

}  // namespace millrace::snapshot
