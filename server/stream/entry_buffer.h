#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/mutex.h"
#include "proto/batch.h"
#include "proto/requests.h"
#include "server/binlog/boundary.h"
#include "server/config/settings.h"
#include "server/stream/stream_stats.h"

namespace millrace::stream {

// Block is a run of entries that enter the buffer together. Its marks are the transaction
// boundaries among them.
struct Block {
  struct Entry {
    uint32_t size;  // Of the Entry message, without the tag and length before it.
    bool is_table_ddl;
    uint32_t rows = 0;
  };
  struct Mark {
    uint64_t entries_before;
    binlog::Boundary boundary;
    uint32_t time = boundary.time();  // Stays when filtered traffic moves the boundary on.
    // The buffer sets these two.
    uint64_t bytes_before = 0;
    uint64_t gtid_bytes = 0;  // A running total of the marks' own GTID sets.
  };

  std::shared_ptr<const char[]> bytes;
  std::vector<Entry> entries;
  std::vector<Mark> marks;
  std::optional<binlog::Boundary> unfinished;  // The end of a transaction that goes on.
};

// EntryBuffer holds one consumer's entries until they are acknowledged, and moves the cursor past
// each transaction once all of it is. Its Consumer owns it. Any thread may call; it does no I/O,
// and only WaitForRoom blocks. A refused request throws, and changes nothing.
class EntryBuffer {
 public:
  using Wake = std::function<void(bool superseded)>;
  using NextBatchId = std::function<int64_t()>;

  struct Reading {
    StreamStats stats;
    Position read;
    Position delivered;
    Position acked;
    size_t entries;
    uint64_t bytes;
    size_t open_batches;
  };

  EntryBuffer(const config::BufferSettings& settings, Cursor start, NextBatchId next_batch_id,
              StreamStats stats = {});

  Reading Read() const;
  void Count(const std::function<void(StreamStats&)>& add);  // What only the reader knows.

  // The reader's side.

  void Append(Block block);
  // False if the time ran out or `stop` was requested.
  bool WaitForRoom(const std::stop_token& stop, std::chrono::milliseconds timeout);
  bool HasWaitingGet() const;
  bool IsRunningLow() const;  // Little is unread, or a get waits for more than there is.
  // While there is a reason, a get that finds nothing unread fails with it.
  void SetBlocked(std::optional<std::string> reason);

  // The consumer's side, with the contracts of tcp::ConsumerService. Refusals change nothing.

  Batch Get(int32_t fetch_size);
  std::optional<Batch> GetFull(Demand demand, std::weak_ptr<Wake> wake);
  void Ack(int64_t batch_id, std::string_view receipt = {});
  void Rollback(int64_t batch_id);
  // Park makes a get wait even if a batch is ready. WakeAll makes each waiting get ask again.
  void Park(Demand demand, std::weak_ptr<Wake> wake);
  void WakeAll();

  // Frees the room of the oldest open batch without moving the cursor. This is for a broker's
  // transaction, which may be larger than the buffer. Until AckReleased, acks and rollbacks are
  // refused, since only a new reader can repeat those entries. Returns false, and keeps the batch,
  // if little room would be gained or a failure would repeat too much.
  bool Release(int64_t batch_id);
  void AckReleased();
  // How many entries a new reader would repeat before the first open batch.
  uint64_t DroppedPastCursor() const;

  bool HasOpenBatch() const;  // A released one counts.
  bool IsAckedInsideTransaction() const;
  // The time of the first transaction that is not acknowledged, if there is one.
  std::optional<uint32_t> OldestPendingTime() const;
  // The last boundary before which everything was acknowledged.
  Cursor cursor() const;
  uint64_t moves() const { return moves_; }  // Rises whenever cursor() may change.
  // Drops all entries and open batches. The cursor stays, and gets are empty from now on.
  void Close();

 private:
  struct Slot {
    const char* field;
    uint64_t bytes_before;  // The sizes of all earlier entries.
    uint32_t size;
    uint32_t rows : 31;
    bool is_table_ddl : 1;
  };
  struct Owner {
    uint64_t end;  // The number of the first entry of the next block.
    std::shared_ptr<const char[]> bytes;
  };
  struct OpenBatch {
    int64_t id;
    uint64_t end;
    StreamStats::Stage content;
  };
  struct Waiter {
    Demand demand;
    std::weak_ptr<Wake> wake;
  };

  uint64_t end() const REQUIRES(mutex_) { return dropped_ + slots_.size(); }
  bool has_released() const REQUIRES(mutex_) { return released_batches_ > 0; }
  uint64_t BytesFrom(uint64_t entry) const REQUIRES(mutex_);
  bool HasRoom() const REQUIRES(mutex_);
  void WeighLastMark() REQUIRES(mutex_);
  bool IsReady(Demand demand) const REQUIRES(mutex_);
  uint64_t BatchEnd(int32_t fetch_size) const REQUIRES(mutex_);
  Batch Take(int32_t fetch_size) REQUIRES(mutex_);
  void RequireOldest(int64_t batch_id, std::string_view action) const REQUIRES(mutex_);
  void RequireNoneReleased(std::string_view action) const REQUIRES(mutex_);
  bool IsWorthReleasing() const REQUIRES(mutex_);
  StreamStats::Stage DropOldestBatch() REQUIRES(mutex_);
  void PassMarks() REQUIRES(mutex_);
  void AddWaiter(Demand demand, std::weak_ptr<Wake> wake) REQUIRES(mutex_);
  enum class Whom { kReady, kAll };
  // A woken get may ask again at once, so the caller wakes them after it has unlocked.
  std::vector<std::shared_ptr<Wake>> TakeWaiters(Whom whom) REQUIRES(mutex_);

  const config::BufferSettings settings_;
  const NextBatchId next_batch_id_;

  mutable Mutex mutex_;
  std::condition_variable_any room_;
  // Entries are numbered from 0. `slots_` begins at `dropped_`.
  uint64_t acked_ GUARDED_BY(mutex_) = 0;
  uint64_t dropped_ GUARDED_BY(mutex_) = 0;    // Those from `acked_` up to it are released.
  uint64_t cursor_at_ GUARDED_BY(mutex_) = 0;  // The first entry after the cursor.
  uint64_t bytes_before_cursor_ GUARDED_BY(mutex_) = 0;
  uint64_t read_ GUARDED_BY(mutex_) = 0;
  uint64_t ever_read_ GUARDED_BY(mutex_) = 0;
  uint64_t total_bytes_ GUARDED_BY(mutex_) = 0;
  std::deque<Slot> slots_ GUARDED_BY(mutex_);
  std::deque<Owner> owners_ GUARDED_BY(mutex_);
  std::deque<Block::Mark> marks_ GUARDED_BY(mutex_);
  std::optional<binlog::Boundary> unfinished_ GUARDED_BY(mutex_);
  std::deque<OpenBatch> open_ GUARDED_BY(mutex_);
  StreamStats::Stage released_ GUARDED_BY(mutex_);
  size_t released_batches_ GUARDED_BY(mutex_) = 0;
  std::vector<Waiter> waiters_ GUARDED_BY(mutex_);
  std::optional<GtidSet> delivered_before_ GUARDED_BY(mutex_);  // By an earlier reader.
  std::string receipt_ GUARDED_BY(mutex_);
  binlog::Boundary cursor_ GUARDED_BY(mutex_);
  std::optional<binlog::Boundary> delivered_ GUARDED_BY(mutex_);
  std::optional<std::string> blocked_ GUARDED_BY(mutex_);
  StreamStats stats_ GUARDED_BY(mutex_);
  std::atomic<uint64_t> moves_ = 0;
  bool closed_ GUARDED_BY(mutex_) = false;
};

}  // namespace millrace::stream
