#include "server/verify/verifier.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "server/mysql/server_error.h"
#include "server/verify/multiset.h"
#include "server/verify/target_position.h"

namespace millrace::verify {
namespace {

constexpr size_t kFirstChunkRows = 100;
constexpr size_t kMostChunkRows = 20'000;
constexpr std::chrono::milliseconds kChunkTime{250};
constexpr size_t kMostPageRows = 1000;
constexpr size_t kMostSuspects = 1000;
constexpr size_t kMostSuspectColumns = 100'000;
constexpr size_t kMostChangingListed = 20;

// TableWalk compares one table, chunk by chunk if it has a key, and fills its report.
class TableWalk {
 public:
  TableWalk(const TablePair& pair, const AwaitTarget& await, size_t most_keys, TableReport& report,
            std::string& lag_doubt)
      : pair_(pair), await_(await), most_keys_(most_keys), report_(report), lag_doubt_(lag_doubt) {}

  void CountRows(const RowDigests& source, const RowDigests& target, bool is_history) {
    report_.rows += CompareMultisets(source, target, await_, [&](Rechecked rechecked) {
      for (KeyReport& row : rechecked.rows) row.is_history = is_history;
      Record(std::move(rechecked));
      return !report_.is_cut_short;
    });
  }

  void WalkKeys(const std::function<void()>& on_chunk) {
    KeyRange range;
    do {
      range = {range.up_to, pair_.source->KeyAfter(range.up_to, chunk_rows_)};
      RequireAdvance(range.after, range.up_to);
      CompareChunk(range);
      on_chunk();
    } while (!range.up_to.empty() && !report_.is_cut_short);
    SettleSuspects();
  }

 private:
  static void RequireAdvance(const std::string& from, const std::string& to) {
    if (!to.empty() && to == from)
      Fail(ErrorKind::kRefused, "a server does not order the rows as it compares their keys");
  }

  void CompareChunk(const KeyRange& range) {
    const auto began = std::chrono::steady_clock::now();
    const size_t most_rows = 2 * chunk_rows_;  // A range that has more is listed instead.
    auto copy = RunAsync([&] { return pair_.target->Sum(range, most_rows); });
    const HashedTable::Checksum sum = pair_.source->Sum(range, most_rows);
    const bool is_equal = copy.get() == sum && sum.rows < most_rows;
    const auto took = std::chrono::steady_clock::now() - began;
    if (is_equal) {
      report_.rows += sum.rows;
    } else {
      Narrow(range);
    }
    if (took > kChunkTime) chunk_rows_ = std::max<size_t>(chunk_rows_ / 2, 1);
    if (took < kChunkTime / 2) chunk_rows_ = std::min(chunk_rows_ * 2, kMostChunkRows);
  }

  // Lists a range whose checksums differ, page by page, to find the rows.
  void Narrow(KeyRange rest) {
    const size_t page_rows = std::min(chunk_rows_, kMostPageRows);
    for (bool is_last = false; !is_last && !report_.is_cut_short;) {
      const std::vector<HashedTable::Row> rows = pair_.source->List(rest, page_rows);
      is_last = rows.size() < page_rows;
      const KeyRange page{rest.after, is_last ? rest.up_to : rows.back().key};
      if (!is_last) RequireAdvance(page.after, page.up_to);
      ComparePage(rows, page, page_rows);
      report_.rows += rows.size();
      rest.after = page.up_to;
    }
  }

  // With another collation, the target has other rows in the range. The recheck clears those.
  void ComparePage(const std::vector<HashedTable::Row>& rows, KeyRange range, size_t page_rows) {
    std::map<std::string_view, std::string_view> unmatched;
    for (const HashedTable::Row& row : rows) unmatched.emplace(row.key, row.hash);
    while (!report_.is_cut_short) {
      const std::vector<HashedTable::Row> copies = pair_.target->List(range, page_rows);
      for (const HashedTable::Row& copy : copies) {
        const auto found = unmatched.find(copy.key);
        if (found == unmatched.end() || found->second != copy.hash) AddSuspect(copy.key);
        if (found != unmatched.end()) unmatched.erase(found);
      }
      if (copies.size() < page_rows) break;
      RequireAdvance(range.after, copies.back().key);
      range.after = copies.back().key;
    }
    for (const HashedTable::Row& row : rows) {
      if (unmatched.contains(row.key)) AddSuspect(row.key);
    }
  }

  void AddSuspect(const std::string& key) {
    if (report_.is_cut_short || !known_.insert(key).second) return;
    suspects_.push_back(key);
    if (suspects_.size() >=
        std::min(kMostSuspects, kMostSuspectColumns / pair_.columns.names.size()))
      SettleSuspects();
  }

  void SettleSuspects() {
    for (const std::string& key : suspects_) known_.erase(key);
    Record(Recheck(pair_, await_, std::exchange(suspects_, {})));
  }

  void Record(Rechecked rechecked) {
    for (KeyReport& row : rechecked.rows) {
      if (row.finding == Finding::kChanging) {
        if (++report_.changing_count <= kMostChangingListed)
          report_.changing.push_back(std::move(row));
        continue;
      }
      if (!row.lag_ruled_out) lag_doubt_ = rechecked.lag_doubt;
      if (report_.differences.size() == most_keys_) {
        report_.is_cut_short = true;
        continue;
      }
      known_.insert(row.packed_key);
      report_.differences.push_back(std::move(row));
    }
  }

  const TablePair& pair_;
  const AwaitTarget& await_;
  const size_t most_keys_;
  TableReport& report_;
  std::string& lag_doubt_;
  size_t chunk_rows_ = kFirstChunkRows;
  std::vector<std::string> suspects_;
  std::set<std::string> known_;  // The keys of the suspects and of the reported differences.
};

// Returns each matching table with its estimated number of rows.
std::map<tsdb::TableName, uint64_t> TablesMatching(mysql::RowSession& session,
                                                   const filter::TablePatterns& patterns) {
  std::map<tsdb::TableName, uint64_t> tables;
  for (const mysql::RowSession::Row& row :
       session.Query("SELECT table_schema, table_name, table_rows FROM information_schema.tables "
                     "WHERE table_type <> 'VIEW' AND table_schema NOT IN "
                     "('mysql', 'sys', 'information_schema', 'performance_schema', "
                     "'millrace_apply')")) {
    if (patterns.Matches(row.at(0), row.at(1))) tables[{row[0], row[1]}] = NumberOrZero(row.at(2));
  }
  if (tables.empty())
    Fail(ErrorKind::kInvalid, "--tables matches no table that the source's account can see");
  return tables;
}

// MariaDB has no UUID, and a server that was cloned may have kept one.
bool IsSameServer(mysql::RowSession& one, mysql::RowSession& other) {
  const std::string place = "SELECT @@hostname, @@port, @@datadir";
  return one.server_uuid() == other.server_uuid() && one.Query(place) == other.Query(place);
}

}  // namespace

void CompareTable(const TablePair& pair, const AwaitTarget& await, size_t most_keys,
                  const std::function<void()>& on_chunk, TableReport& report,
                  std::string& lag_doubt) {
  for (const std::string& column : pair.columns.lacking)
    report.problems.push_back("the target has no column " + column);
  for (const tsdb::Column& column : pair.key) report.key_columns.push_back(column.name);
  report.is_repaired_whole = pair.key.empty() || pair.is_versioned;
  TableWalk walk(pair, await, most_keys, report, lag_doubt);
  if (pair.key.empty()) {
    walk.CountRows(pair.source->Digests(), pair.target->Digests(), false);
  } else {
    walk.WalkKeys(on_chunk);
  }
  if (pair.history && !report.is_cut_short)
    walk.CountRows(pair.history->first, pair.history->second, true);
}

Report Verify(const Plan& plan) {
  mysql::RowSession source(plan.source, {});
  mysql::RowSession target(plan.target, {});
  const bool same_server = IsSameServer(source, target);
  const std::map<tsdb::TableName, uint64_t> tables = TablesMatching(source, plan.tables);
  TargetPosition position(source, target, same_server, plan.applier, plan.patience);
  const AwaitTarget await = [&position] { return position.AwaitPresent(); };
  Report report{.position = position.method(), .most_keys = plan.most_keys};
  uint64_t rows_ahead = 0;
  for (const auto& [name, rows] : tables) rows_ahead += rows;
  uint64_t rows_done = 0;
  size_t keys_left = plan.most_keys;
  for (const auto& [name, estimate] : tables) {
    TableReport& table = report.tables.emplace_back();
    table.source = name;
    table.target = plan.mapping.Table(name);
    rows_ahead -= estimate;
    const auto show_progress = [&, expected = estimate] {
      plan.on_progress(table.source, rows_done + table.rows,
                       rows_done + std::max(expected, table.rows) + rows_ahead);
    };
    try {
      if (same_server && table.target == name)
        Fail(ErrorKind::kRefused, "the target is this very table; see --target and --map");
      show_progress();
      CompareTable(TablePair::Of(source, target, name, plan.mapping), await, keys_left,
                   show_progress, table, report.lag_doubt);
    } catch (const mysql::ServerError& error) {
      // After a lock timeout, DDL holds the table.
      if (error.transient() && !error.is_lock_timeout()) throw;
      table.problems.emplace_back(error.reason());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      table.problems.emplace_back(error.what());
    }
    rows_done += table.rows;
    keys_left -= table.differences.size();
  }
  return report;
}

}  // namespace millrace::verify
