#include "server/stream/entry_buffer.h"

#include <algorithm>

#include "base/error.h"
#include "server/format/wire_buffer.h"

namespace millrace::stream {
namespace {

// Keeps a reply within a frame's 31-bit length, whatever the buffer's size.
constexpr uint64_t kMaxBatchBytes = uint64_t{128} << 20;

void Add(StreamStats::Stage& total, const StreamStats::Stage& more) {
  total = {total.entries + more.entries, total.bytes + more.bytes, total.rows + more.rows,
           more.time != 0 ? more.time : total.time};
}

}  // namespace

EntryBuffer::EntryBuffer(const config::BufferSettings& settings, Cursor start,
                         NextBatchId next_batch_id, StreamStats stats)
    : settings_(settings),
      next_batch_id_(std::move(next_batch_id)),
      delivered_before_(start.delivered),
      receipt_(start.receipt),
      cursor_(std::move(start)),
      stats_(stats) {}

EntryBuffer::Reading EntryBuffer::Read() const {
  const auto place = [](const binlog::Boundary& boundary) {
    Cursor cursor = boundary.ToCursor();
    return cursor.acknowledged.value_or(std::move(cursor.position));
  };
  const MutexLock lock(mutex_);
  const auto unread = std::ranges::upper_bound(marks_, read_, {}, &Block::Mark::entries_before);
  return {stats_,
          place(marks_.empty() ? cursor_ : marks_.back().boundary),
          place(unread == marks_.begin() ? cursor_ : (unread - 1)->boundary),
          place(cursor_),
          slots_.size(),
          BytesFrom(dropped_),
          open_.size() + released_batches_};
}

void EntryBuffer::Count(const std::function<void(StreamStats&)>& add) {
  const MutexLock lock(mutex_);
  add(stats_);
}

void EntryBuffer::Append(Block block) {
  MutexLock lock(mutex_);
  if (closed_) return;
  const uint64_t first = end();
  const char* field = block.bytes.get();
  for (const Block::Entry& entry : block.entries) {
    slots_.push_back({field, total_bytes_, entry.size, entry.rows, entry.is_table_ddl});
    Add(stats_.put, {1, entry.size, entry.rows});
    total_bytes_ += entry.size;
    field += format::FieldSize(entry.size);
  }
  if (!block.entries.empty()) owners_.push_back({end(), std::move(block.bytes)});
  for (Block::Mark& mark : block.marks) {
    mark.entries_before += first;
    // Filtered traffic takes no room.
    if (!marks_.empty() && marks_.back().entries_before == mark.entries_before) {
      marks_.back().boundary = std::move(mark.boundary);
    } else {
      if (mark.entries_before > cursor_at_) ++stats_.transactions;
      stats_.put.time = mark.time;
      mark.bytes_before = total_bytes_ - BytesFrom(mark.entries_before);
      marks_.push_back(std::move(mark));
    }
    WeighLastMark();
  }
  unfinished_ = std::move(block.unfinished);
  PassMarks();
  const auto due = TakeWaiters(Whom::kReady);
  lock.unlock();
  for (const auto& wake : due) (*wake)(false);
}

bool EntryBuffer::WaitForRoom(const std::stop_token& stop, std::chrono::milliseconds timeout) {
  MutexLock lock(mutex_);
  return room_.wait_for(lock, stop, timeout, [this]() REQUIRES(mutex_) { return HasRoom(); });
}

bool EntryBuffer::HasWaitingGet() const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(waiters_, [](const Waiter& waiter) { return !waiter.wake.expired(); });
}

bool EntryBuffer::IsRunningLow() const {
  constexpr uint64_t kLittle = uint64_t{1} << 20;
  MutexLock lock(mutex_);
  if (!HasRoom()) return false;
  if (BytesFrom(read_) < kLittle) return true;
  lock.unlock();
  return HasWaitingGet();
}

void EntryBuffer::SetBlocked(std::optional<std::string> reason) {
  MutexLock lock(mutex_);
  blocked_ = std::move(reason);
  const auto due = TakeWaiters(Whom::kReady);
  lock.unlock();
  for (const auto& wake : due) (*wake)(false);
}

Batch EntryBuffer::Get(int32_t fetch_size) {
  const MutexLock lock(mutex_);
  return Take(fetch_size);
}

std::optional<Batch> EntryBuffer::GetFull(Demand demand, std::weak_ptr<Wake> wake) {
  const MutexLock lock(mutex_);
  if (IsReady(demand)) return Take(demand.fetch_size);
  AddWaiter(demand, std::move(wake));
  return std::nullopt;
}

void EntryBuffer::Park(Demand demand, std::weak_ptr<Wake> wake) {
  const MutexLock lock(mutex_);
  AddWaiter(demand, std::move(wake));
}

void EntryBuffer::AddWaiter(Demand demand, std::weak_ptr<Wake> wake) {
  std::erase_if(waiters_, [](const Waiter& waiter) { return waiter.wake.expired(); });
  waiters_.push_back({demand, std::move(wake)});
}

void EntryBuffer::WakeAll() {
  MutexLock lock(mutex_);
  const auto due = TakeWaiters(Whom::kAll);
  lock.unlock();
  for (const auto& wake : due) (*wake)(false);
}

bool EntryBuffer::IsAckedInsideTransaction() const {
  const MutexLock lock(mutex_);
  return acked_ != cursor_at_;
}

bool EntryBuffer::HasOpenBatch() const {
  const MutexLock lock(mutex_);
  return !open_.empty() || has_released();
}

std::optional<uint32_t> EntryBuffer::OldestPendingTime() const {
  const MutexLock lock(mutex_);
  if (acked_ == end()) return std::nullopt;
  return !marks_.empty() ? marks_.front().time : unfinished_.value_or(cursor_).time();
}

void EntryBuffer::Ack(int64_t batch_id, std::string_view receipt) {
  {
    const MutexLock lock(mutex_);
    RequireOldest(batch_id, "ack");
    RequireNoneReleased("ack");
    Add(stats_.acked, DropOldestBatch());
    acked_ = dropped_;
    if (!receipt.empty()) receipt_ = receipt;
    PassMarks();
  }
  room_.notify_all();
}

bool EntryBuffer::Release(int64_t batch_id) {
  {
    const MutexLock lock(mutex_);
    RequireOldest(batch_id, "release");
    if (!has_released() && !IsWorthReleasing()) return false;
    ++released_batches_;
    Add(released_, DropOldestBatch());
    // The cursor will pass all released marks at once, so only the last is kept. It takes the first
    // one's time, which the lag is measured from.
    const auto later = std::ranges::upper_bound(marks_, dropped_, {}, &Block::Mark::entries_before);
    if (later != marks_.begin()) {
      (later - 1)->time = marks_.front().time;
      marks_.erase(marks_.begin(), later - 1);
    }
  }
  room_.notify_all();
  return true;
}

bool EntryBuffer::IsWorthReleasing() const {
  const uint64_t bytes = BytesFrom(acked_);
  if (slots_.size() < settings_.entries / 2 && bytes < settings_.most_bytes() / 2) return false;
  // After a failure, a new reader would repeat a long transaction from its start.
  return acked_ - cursor_at_ <= settings_.entries &&
         total_bytes_ - bytes - bytes_before_cursor_ <= settings_.most_bytes();
}

void EntryBuffer::AckReleased() {
  const MutexLock lock(mutex_);
  Add(stats_.acked, std::exchange(released_, {}));
  released_batches_ = 0;
  acked_ = dropped_;
  PassMarks();
  room_.notify_all();
}

uint64_t EntryBuffer::DroppedPastCursor() const {
  const MutexLock lock(mutex_);
  return dropped_ - cursor_at_;
}

StreamStats::Stage EntryBuffer::DropOldestBatch() {
  const OpenBatch batch = open_.front();
  open_.pop_front();
  slots_.erase(slots_.begin(), slots_.begin() + static_cast<ptrdiff_t>(batch.end - dropped_));
  dropped_ = batch.end;
  while (!owners_.empty() && owners_.front().end <= dropped_) owners_.pop_front();
  return batch.content;
}

void EntryBuffer::Rollback(int64_t batch_id) {
  MutexLock lock(mutex_);
  if (batch_id != 0) RequireOldest(batch_id, "rollback");
  RequireNoneReleased("rollback");
  // The later batches are rolled back too, since acknowledging one would skip this one.
  stats_.replays += open_.empty() ? 0 : 1;
  open_.clear();
  read_ = acked_;
  const auto due = TakeWaiters(Whom::kAll);
  lock.unlock();
  for (const auto& wake : due) (*wake)(true);
}

Cursor EntryBuffer::cursor() const {
  const MutexLock lock(mutex_);
  Cursor cursor = cursor_.ToCursor();
  GtidSet delivered = delivered_before_.value_or(GtidSet());
  if (delivered_) {
    const Cursor furthest = delivered_->ToCursor();
    const Position& position = furthest.acknowledged ? *furthest.acknowledged : furthest.position;
    if (position.gtids) delivered.Add(*position.gtids);
  }
  cursor.receipt = receipt_;
  cursor.delivered.reset();
  if (cursor.position.gtids && !delivered.IsSubsetOf(*cursor.position.gtids)) {
    cursor.delivered = std::move(delivered);
  }
  return cursor;
}

void EntryBuffer::Close() {
  MutexLock lock(mutex_);
  closed_ = true;
  stats_.replays += open_.empty() && !has_released() ? 0 : 1;
  blocked_.reset();
  slots_.clear();
  owners_.clear();
  marks_.clear();
  open_.clear();
  released_ = {};
  released_batches_ = 0;
  read_ = dropped_ = acked_;
  const auto due = TakeWaiters(Whom::kAll);
  lock.unlock();
  for (const auto& wake : due) (*wake)(true);
}

uint64_t EntryBuffer::BytesFrom(uint64_t entry) const {
  return entry == end() ? 0 : total_bytes_ - slots_[entry - dropped_].bytes_before;
}

// Each DDL, and each transaction behind an open XA transaction, brings a copy of the GTID set. The
// first mark's is not counted, so that an empty buffer always has room.
bool EntryBuffer::HasRoom() const {
  const uint64_t gtid_bytes =
      marks_.empty() ? 0 : marks_.back().gtid_bytes - marks_.front().gtid_bytes;
  return slots_.size() < settings_.entries &&
         BytesFrom(dropped_) + gtid_bytes < settings_.most_bytes();
}

void EntryBuffer::WeighLastMark() {
  if (marks_.size() < 2) return;
  Block::Mark& last = marks_.back();
  const Block::Mark& previous = *(marks_.end() - 2);
  last.gtid_bytes = previous.gtid_bytes + last.boundary.MemoryBeyond(previous.boundary);
}

// A batch also counts as full when nothing more can come.
bool EntryBuffer::IsReady(Demand demand) const {
  if (blocked_ || closed_) return true;
  if (read_ == end()) return false;
  if ((demand.eager || settings_.eager) && !marks_.empty() && marks_.back().entries_before > read_)
    return true;
  const uint64_t wanted = std::max(demand.fetch_size, 0);
  return !HasRoom() ||
         (settings_.count_entries ? end() - read_ >= wanted
                                  : BytesFrom(read_) >= wanted * settings_.unit_bytes);
}

uint64_t EntryBuffer::BatchEnd(int32_t fetch_size) const {
  const uint64_t wanted = std::max(fetch_size, 0);
  const bool by_count = settings_.count_entries;
  const uint64_t last = by_count ? std::min(end(), read_ + std::max<uint64_t>(wanted, 1)) : end();
  const uint64_t budget =
      by_count ? kMaxBatchBytes : std::min(kMaxBatchBytes, wanted * settings_.unit_bytes);
  uint64_t next = read_;
  for (uint64_t bytes = 0; next < last && bytes <= budget; ++next) {
    const Slot& slot = slots_[next - dropped_];
    if (settings_.isolate_ddl && slot.is_table_ddl) return next == read_ ? next + 1 : next;
    bytes += slot.size;
  }
  return next;
}

Batch EntryBuffer::Take(int32_t fetch_size) {
  if (read_ == end()) {
    if (blocked_) throw Error(ErrorKind::kRefused, *blocked_);
    return {};
  }
  Batch batch{.id = next_batch_id_()};
  const uint64_t batch_end = BatchEnd(fetch_size);
  StreamStats::Stage content;
  for (uint64_t entry = read_; entry < batch_end; ++entry) {
    Add(content, {1, slots_[entry - dropped_].size, slots_[entry - dropped_].rows});
  }
  const auto first_end = std::ranges::upper_bound(marks_, read_, {}, &Block::Mark::entries_before);
  content.time = first_end != marks_.end() ? first_end->time : unfinished_.value_or(cursor_).time();
  Add(stats_.got, content);
  for (auto owner = std::ranges::upper_bound(owners_, read_, {}, &Owner::end); read_ < batch_end;
       ++owner) {
    const char* first = slots_[read_ - dropped_].field;
    read_ = std::min(batch_end, owner->end);
    const Slot& last = slots_[read_ - 1 - dropped_];
    batch.pieces.emplace_back(first, last.field + format::FieldSize(last.size));
    batch.owners.emplace_back(owner->bytes, first);
  }
  open_.push_back({batch.id, batch_end, content});
  if (read_ > ever_read_) {
    ever_read_ = read_;
    ++moves_;
    const auto mark = std::ranges::lower_bound(marks_, read_, {}, &Block::Mark::entries_before);
    delivered_ = mark != marks_.end() ? mark->boundary : unfinished_;
  }
  return batch;
}

// These texts are Canal's, since operators' alerts match on them.
void EntryBuffer::RequireOldest(int64_t batch_id, std::string_view action) const {
  if (std::ranges::find(open_, batch_id, &OpenBatch::id) == open_.end()) {
    Fail(ErrorKind::kInvalid, "{} error, batchId:{} is not exist", action, batch_id);
  }
  if (open_.front().id != batch_id) {
    Fail(ErrorKind::kInvalid, "{} error, batchId:{} is not the firstly:{}", action, batch_id,
         open_.front().id);
  }
}

// An ack or a rollback could now let the cursor pass released entries that never arrived.
void EntryBuffer::RequireNoneReleased(std::string_view action) const {
  if (has_released())
    Fail(ErrorKind::kRefused, "{} error, released batches are not acknowledged", action);
}

void EntryBuffer::PassMarks() {
  const auto later = std::ranges::upper_bound(marks_, acked_, {}, &Block::Mark::entries_before);
  if (later == marks_.begin()) return;
  ++moves_;
  cursor_at_ = (later - 1)->entries_before;
  bytes_before_cursor_ = (later - 1)->bytes_before;
  cursor_ = std::move((later - 1)->boundary);
  marks_.erase(marks_.begin(), later);
}

std::vector<std::shared_ptr<EntryBuffer::Wake>> EntryBuffer::TakeWaiters(Whom whom) {
  std::vector<std::shared_ptr<Wake>> due;
  std::erase_if(waiters_, [&](const Waiter& waiter) REQUIRES(mutex_) {
    if (whom == Whom::kReady && !IsReady(waiter.demand)) return false;
    if (std::shared_ptr<Wake> wake = waiter.wake.lock()) due.push_back(std::move(wake));
    return true;
  });
  return due;
}

}  // namespace millrace::stream
