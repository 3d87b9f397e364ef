#include "server/snapshot/watermarks.h"

#include <algorithm>
#include <map>
#include <thread>

#include "base/backoff.h"
#include "base/error.h"
#include "base/sql_text.h"
#include "base/text.h"
#include "server/mysql/server_error.h"

namespace millrace::snapshot {
namespace {

mysql::RowSession::Row BinlogEnd(mysql::RowSession& session) {
  const bool has_new_words = !session.mariadb() && session.version() >= 80200;
  return session.Query(has_new_words ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS").at(0);
}

bool MariaDbShows(mysql::RowSession& session, const Position& position) {
  session.Query("START TRANSACTION WITH CONSISTENT SNAPSHOT");
  std::map<std::string, std::string> status;
  for (const auto& row : session.Query("SHOW STATUS LIKE 'binlog_snapshot_%'"))
    status[ToLower(row.at(0))] = row.at(1);
  session.Query("COMMIT");
  const std::string& file = status["binlog_snapshot_file"];
  // A file of another base name is from before the server's restart.
  return BinlogBaseName(file) != BinlogBaseName(position.file) ||
         !IsBefore(file, NumberOrZero(status["binlog_snapshot_position"]), position.file,
                   position.offset);
}

// LaterTransactions proves a position visible without GTIDs. MySQL counts the transactions that are
// logged but not yet committed. Those are the last in the binlog, so all before a position are
// visible once that many transactions follow it.
class LaterTransactions {
 public:
  LaterTransactions(mysql::RowSession& session, const Position& position)
      : session_(session), file_(position.file), offset_(position.offset) {}

  bool ProveVisible() {
    const uint64_t later = count_;
    const mysql::RowSession::Row state =
        session_.Query("SELECT @@GLOBAL.gtid_owned, @@GLOBAL.binlog_order_commits").at(0);
    const uint64_t under_way =
        std::ranges::count(state.at(0), '#') +
        NumberOrZero(session_.Query("SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count'")
                         .at(0)
                         .at(1));
    // A rotation waits for the commits in the old file.
    if (under_way <= (state.at(1) == "1" ? later : 0) || BinlogEnd(session_).at(0) != file_)
      return true;
    for (const mysql::RowSession::Row& event : NextEvents()) {
      // Use the event's start offset, since its end offset wraps at 4 GiB.
      const uint64_t offset = NumberOrZero(event.at(1));
      if (offset > counted_ && event.at(2).find("Gtid") != std::string::npos) ++count_;
      counted_ = offset_ = offset;
    }
    return false;
  }

 private:
  // The list ends at an event over max_allowed_packet. Then only a moment without commits is proof.
  std::vector<mysql::RowSession::Row> NextEvents() try {
    return session_.Query(
        fmt::format("SHOW BINLOG EVENTS IN {} FROM {} LIMIT 500", QuoteText(file_), offset_));
  } catch (const mysql::ServerError& error) {
    constexpr int kCannotListEvents = 1220;
    if (error.code() != kCannotListEvents) throw;
    return {};
  }

  mysql::RowSession& session_;
  const std::string file_;
  uint64_t offset_;
  uint64_t counted_ = 0;
  uint64_t count_ = 0;
};

}  // namespace

void AwaitVisible(mysql::RowSession& session, const Position& position,
                  const std::stop_token& stop) {
  LaterTransactions later(session, position);
  const auto is_visible = [&] {
    if (session.mariadb()) return MariaDbShows(session, position);
    if (!position.gtids) return later.ProveVisible();
    return session.Value(fmt::format("GTID_SUBSET({}, @@GLOBAL.gtid_executed)",
                                     QuoteText(position.gtids->ToString()))) == "1";
  };
  Backoff delays(std::chrono::milliseconds(1), std::chrono::milliseconds(50));
  while (!is_visible()) {
    if (stop.stop_requested()) Fail(ErrorKind::kCancelled, "stopped");
    std::this_thread::sleep_for(delays.Next());
  }
}

// A transaction is visible a moment before it leaves gtid_owned for gtid_executed.
HighMark HighMark::Take(mysql::RowSession& session) {
  const std::string gtids =
      session.Value(session.mariadb() ? "@@gtid_binlog_state" : "@@GLOBAL.gtid_owned");
  const mysql::RowSession::Row status = BinlogEnd(session);
  HighMark mark{{.file = status.at(0), .offset = NumberOrZero(status.at(1))}};
  if (session.mariadb()) {
    mark.end.gtids = GtidSet::After(ParseMariaDbGtids(gtids));
  } else if (gtids.empty()) {
    mark.end.gtids = GtidSet::Parse(status.at(4));
  }
  return mark;
}

// After a change of servers, a stream learns its offset only from the next transaction.
bool HighMark::IsReachedAt(const Position& position) const {
  return (!position.file.empty() && BinlogBaseName(position.file) == BinlogBaseName(end.file) &&
          !IsBefore(position.file, position.offset, end.file, end.offset)) ||
         (end.gtids && position.gtids && end.gtids->IsSubsetOf(*position.gtids));
}

}  // namespace millrace::snapshot
