#pragma once

#include "base/backoff.h"
#include "server/binlog/decoder.h"
#include "server/history/key_cipher.h"
#include "server/snapshot/cascade_watch.h"
#include "server/snapshot/chunk_check.h"
#include "server/snapshot/generated_values.h"
#include "server/snapshot/snapshot_requests.h"
#include "server/snapshot/table_queue.h"
#include "server/snapshot/whole_table.h"
#include "server/snapshot/window.h"

namespace millrace::snapshot {

// Snapshotter stands between a decoder and its sink, and inserts a snapshot's rows between the
// transactions. A BinlogReader owns it, and only the stream's thread calls it. A failure to read a
// table holds up the snapshot, which reports it and retries; other failures throw, and end the
// connection. In this folder, a "copy" is a consumer with DecodeOptions::copy, such as `apply`.
//
// A chunk is read once all that the stream has passed is visible, and is sent once the stream has
// passed all that the read may have seen. Rows that the stream changed in between are replaced by
// their last image. So each row is sent as it is at its place in the stream.
class Snapshotter : public binlog::ChangeSink {
 public:
  struct Setup {
    const config::MysqlSettings& source;
    const binlog::DecodeOptions& options;
    SnapshotRequests& requests;
    std::function<bool()> has_room;  // Live changes would not wait long behind one more chunk.
    std::string label;
    bool loads_added_tables = false;  // Load the tables that a wider filter adds.
    uint64_t rate = 0;                // SnapshotRequest::rate for loads without a request.
  };

  // All references must outlive it.
  Snapshotter(Setup setup, std::optional<SnapshotProgress> progress, binlog::ChangeSink& sink)
      : setup_(std::move(setup)), sink_(sink), progress_(std::move(progress)) {}
  ~Snapshotter() override { Detach(); }

  // Call it for each new connection. Throws kRefused if an initial snapshot cannot be taken.
  void Attach(binlog::Decoder& decoder, const std::stop_token& stop, history::KeyCipher cipher);
  void Detach();

  bool wants_turns() const {
    return queue_ || setup_.requests.has_new_request() || setup_.requests.has_new_refill();
  }
  // Call it between transactions. Returns how long the next call can wait, unless a Nudge comes.
  std::chrono::milliseconds TakeTurn();

  std::shared_ptr<const binlog::PreparedTable> Prepare(rows::RowLayout layout) override {
    return sink_.Prepare(std::move(layout));
  }
  bool WantsCascadesOf(const tsdb::TableName& table) override {
    return cascades_ && cascades_->IsWatched(table);
  }
  void NoteStatement(const tsdb::Statement& statement,
                     const tsdb::StatementSummary& summary) override;
  void Open(const binlog::TransactionInfo& transaction, const binlog::Boundary& after) override {
    sink_.Open(transaction, after);
  }
  void Begin(const binlog::EventPlace& place, uint32_t thread_id) override {
    sink_.Begin(place, thread_id);
  }
  void Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
            rows::RowReader& rows) override;
  void Text(const binlog::EventPlace& place, const binlog::TextChange& change) override;
  void End(const binlog::EventPlace& place, uint64_t xid) override { sink_.End(place, xid); }
  void Reach(const binlog::Boundary& boundary) override { sink_.Reach(boundary); }

 private:
  using Clock = std::chrono::steady_clock;
  using Props = std::vector<std::pair<std::string, std::string>>;

  static constexpr std::string_view kMissedCascade = "a cascade may pass its copy by";
  static constexpr std::chrono::milliseconds kAfterFailure{1000};
  // With this delay, a busy table is read again in rounds, and not for each change.
  static constexpr std::chrono::seconds kBeforeReadingAgain{1};

  // A session that can be cancelled without stopping the stream.
  struct Link {
    Link(const config::MysqlSettings& settings, const std::stop_token& stop)
        : on_stop(stop, [this] { cut.request_stop(); }), session(settings, cut.get_token()) {}

    std::stop_source cut;
    std::stop_callback<std::function<void()>> on_stop;
    mysql::RowSession session;
  };

  // snapshotter.cc decides what to read, and when.
  void TakeRequest();
  void TakeRefill();
  void OpenQueue();
  void CloseQueueIfIdle();
  void FollowFilter();
  mysql::RowSession& Session();
  bool StartTable();
  void StartReading(const std::shared_ptr<const tsdb::Table>& model);
  void StopReading();
  void RestartTable();  // Like StopReading, but the definition is sent again too.
  bool TryOrHold(const std::function<void()>& step);
  void Hold(const std::string& problem);
  std::chrono::milliseconds TakeWholeTurn();

  // snapshotter_changes.cc follows the stream's own changes.
  bool FollowCascades(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                      const rows::RowReader& rows);
  void Owe(const CascadeWatch::Owed& owed, std::string_view reason = kMissedCascade);
  void SendLogged(binlog::EventPlace place, const binlog::PreparedTable& table,
                  rows::RowReader& rows);

  // snapshotter_sending.cc inserts entries between the transactions.
  binlog::TextChange Definition(const tsdb::TableName& name, std::string create) const;
  void CreateSequences();
  void SendDefinition();
  void Send(const Chunk& chunk);
  void SendChecked(const Chunk& chunk);
  void Count(uint64_t rows);
  void SendTransaction(const std::function<void(const binlog::EventPlace&)>& write);
  void FinishTable();
  // Returns the value of exact::kUnloaded for these tables, as they are at the stream's position.
  std::string DescribeUnloaded(const std::vector<tsdb::TableName>& tables);
  // Sends an entry that has these props, and only a comment as its SQL.
  void Announce(const QualifiedName& table, Props props);
  void AnnounceReplacement(const QualifiedName& table, std::string_view step, Props props = {});
  // Sends what `write` writes, if it is set, and then a boundary that has the present progress.
  void Interject(const std::function<void(const binlog::EventPlace&)>& write);
  binlog::Replacement ReplacementOf(const tsdb::TableName& name);
  void StoreProgress();

  const Setup setup_;
  binlog::ChangeSink& sink_;
  std::optional<SnapshotProgress> progress_;  // As of the last boundary.
  binlog::Decoder* decoder_ = nullptr;
  std::stop_token stop_;
  std::optional<history::KeyCipher> cipher_;

  std::optional<SnapshotRequest> request_;
  std::optional<TableQueue> queue_;  // Set while there is something to load.
  Clock::time_point retry_at_;
  Backoff retry_delays_{kAfterFailure, std::chrono::seconds(8)};  // Reset when a chunk is sent.
  Clock::time_point held_since_;     // The first failure since that reset.
  std::optional<HighMark> present_;  // The tables are chosen once the stream has got there.
  std::optional<std::pair<Clock::time_point, uint64_t>> measured_since_;  // With the rows then.
  Gtid identity_;
  std::optional<CascadeWatch> cascades_;      // For a copy.
  std::optional<GeneratedValues> generated_;  // For a copy.
  std::string refill_id_;                     // Until its tables are sent.
  bool are_sequences_created_ = false;

  std::unique_ptr<Link> link_;
  // The rest is for the table under way.
  std::optional<ChunkReader> reader_;
  std::optional<WholeTable> whole_;  // Instead of `reader_`, for a table read in one piece.
  std::shared_ptr<const binlog::PreparedTable> prepared_;
  std::string create_statement_;  // Until it is sent.
  bool is_definition_sent_ = false;
  Window window_;
  std::optional<ChunkCheck> check_;  // Once a cascade has reached the table of `reader_`.
  uint64_t raised_at_ = 0;
  bool is_statement_unfinished_ = false;
  bool is_statement_superseded_ = false;
  rows::RowReader rows_;
};

}  // namespace millrace::snapshot
