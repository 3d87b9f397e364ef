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

// Stands between a decoder and its sink, and puts a snapshot's chunks between the transactions.
//
// A chunk is read once all that the stream has passed is visible, and is sent once the stream has
// passed all that the read may have seen. Rows that the stream changed in between are replaced by
// their last image. So each row goes out as it is at the place where it stands.
class Snapshotter : public binlog::ChangeSink {
 public:
  struct Setup {
    const config::MysqlSettings& source;
    const binlog::DecodeOptions& options;
    SnapshotRequests& requests;
    std::function<bool()> has_room;  // Live changes would not wait long behind one more chunk.
    std::string label;
    bool loads_added_tables = false;  // Those that a wider filter adds.
    uint64_t rate = 0;                // Of loads without an order, as SnapshotRequest has it.
  };

  // All references must outlive it.
  Snapshotter(Setup setup, std::optional<SnapshotProgress> progress, binlog::ChangeSink& sink)
      : setup_(std::move(setup)), sink_(sink), progress_(std::move(progress)) {}
  ~Snapshotter() override { Detach(); }

  // For one connection. Throws kRefused if an initial snapshot cannot be taken.
  void Attach(binlog::Decoder& decoder, const std::stop_token& stop, history::KeyCipher cipher);
  void Detach();

  bool wants_turns() const {
    return queue_ || setup_.requests.has_new_order() || setup_.requests.has_new_refill();
  }
  // Between transactions. Returns how long it can do without another turn, unless nudged.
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
  // A busy table is then read again in rounds, and not for each change.
  static constexpr std::chrono::seconds kBeforeReadingAgain{1};

  struct Link {
    struct Cut {
      std::stop_source source;
      void operator()() const { source.request_stop(); }
    };

    Link(const config::MysqlSettings& settings, const std::stop_token& stop)
        : on_stop(stop, Cut{cut}), session(settings, cut.get_token()) {}

    std::stop_source cut;
    std::stop_callback<Cut> on_stop;
    mysql::RowSession session;
  };

  void TakeOrder();
  void TakeRefill();
  void OpenQueue();
  void FollowFilter();
  mysql::RowSession& Session();
  bool HasCaughtUp();
  bool StartTable();
  void StopReading();
  void Hold(const std::string& problem);
  binlog::TextChange Definition(const tsdb::TableName& name, std::string create) const;
  void CreateSequences();
  void SendDefinition();
  void Send(const Chunk& chunk);
  std::chrono::milliseconds TakeWholeTurn();
  void Count(uint64_t rows);
  void SendTransaction(const std::function<void(const binlog::EventPlace&)>& write);
  std::chrono::milliseconds SendChecked(const Chunk& chunk);
  bool FollowCascades(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                      const rows::RowReader& rows);
  void Owe(const CascadeWatch::Owed& owed, std::string_view reason = kMissedCascade);
  void SendLogged(binlog::EventPlace place, const binlog::PreparedTable& table,
                  rows::RowReader& rows);
  void FinishTable();
  // An entry that has these props, and only a comment as its SQL.
  void Announce(const QualifiedName& table, Props props);
  void AnnounceReplacement(const QualifiedName& table, std::string_view step, Props props = {});
  void Interject(const std::function<void(const binlog::EventPlace&)>& write);
  binlog::Replacement ReplacementOf(const tsdb::TableName& name);
  void StoreProgress();

  const Setup setup_;
  binlog::ChangeSink& sink_;
  std::optional<SnapshotProgress> progress_;  // As of the last boundary.
  binlog::Decoder* decoder_ = nullptr;
  std::stop_token stop_;
  std::optional<history::KeyCipher> cipher_;

  std::optional<SnapshotRequest> order_;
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
  // Of the table under way.
  std::optional<ChunkReader> reader_;
  std::optional<WholeTable> whole_;  // In its place, for a table that is read at once.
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
