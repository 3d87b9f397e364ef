#include "client/assembler.h"

#include "base/spill_file.h"
#include "base/text.h"
#include "proto/exact.h"
#include "proto/fields.h"

namespace millrace::client {

void Assembler::Add(const ReceivedBatch& batch, std::vector<Unit>& units) {
  const bool was_open = in_transaction();
  const uint64_t count_before = count_;
  for (const std::string_view bytes : batch.entries) AddEntry(batch, bytes, units);
  if (batch.id > 0) unacked_.push_back({batch.id, count_ + (in_transaction() ? 1 : 0)});
  // Acknowledge early within a transaction: only acks make room in the server's buffer, so one
  // that is larger than the buffer would never end.
  if (replays_whole_ && was_open && count_ == count_before) {
    for (auto each = unacked_.rbegin(); each != unacked_.rend() && each->needs > count_; ++each) {
      each->needs = count_;
    }
  }
}

std::optional<int64_t> Assembler::TakeAck(uint64_t done) {
  if (unacked_.empty() || unacked_.front().needs > done) return std::nullopt;
  const int64_t id = unacked_.front().id;
  unacked_.pop_front();
  return id;
}

void Assembler::AddEntry(const ReceivedBatch& batch, std::string_view bytes,
                         std::vector<Unit>& units) {
  using Kind = Entry::Kind;
  const Entry entry = Entry::Parse(bytes);
  const bool by_row = options_.order == Order::kRowKey;
  switch (entry.kind) {
    case Kind::kBegin:
      if (in_transaction()) {  // Canal drops the END of some transactions.
        open_->is_whole_ = false;
        Close(entry, units);
      }
      if (!by_row) Open(entry);
      return;
    case Kind::kEnd:
      if (in_transaction()) Close(entry, units);
      return;
    case Kind::kOther:
      return;
    case Kind::kRows:
      if (by_row) return SplitRows(batch, bytes, entry, units);
      break;
    case Kind::kSql:
      break;
  }
  const bool stands_alone = !in_transaction();
  if (stands_alone) {
    Open(entry);
    open_->is_whole_ = entry.kind == Kind::kSql;
  }
  open_->has_statement_ |= entry.kind == Kind::kSql;
  Keep(batch, bytes);
  if (stands_alone) Close(entry, units);
}

void Assembler::Open(const Entry& entry) {
  Identity& identity = open_.emplace().identity_;
  if (!options_.exact) return;
  const auto number = [&entry](std::string_view key) {
    return NumberOrZero(entry.Prop(key).value_or(""));
  };
  identity.origin = entry.Prop(exact::kOrigin).value_or("");
  if (identity.origin.empty() && options_.order != Order::kRowKey) {
    Fail(ErrorKind::kUnavailable,
         "the stream has jumped into a transaction; is another consumer using client id {}?",
         options_.client_id);
  }
  identity.first = identity.number = number(exact::kNumber);
  uint64_t& highest = highest_[identity.origin];
  if (highest != 0 && highest < identity.number) {
    identity.first = std::max(highest + 1, number(exact::kRunStart));
  }
  highest = std::max(highest, identity.number);
}

void Assembler::Keep(const ReceivedBatch& batch, std::string_view bytes) {
  Unit& unit = *open_;
  unit.bytes_ += bytes.size();
  if (unit.bytes_ > options_.transaction_limit) {
    Fail(ErrorKind::kRefused, "a transaction has over {} bytes, which is the transaction limit",
         options_.transaction_limit);
  }
  if (!unit.spilled_ && unit.bytes_ > options_.transaction_memory) {
    constexpr SpillOptions kAllOnDisk{
        .memory_limit = 0, .create_action = "open", .read_action = "read a transaction back from"};
    unit.spilled_ = std::make_shared<SpilledRecords>(options_.spill_folder, kAllOnDisk);
    for (const std::string_view kept : std::exchange(unit.entries_, {}))
      unit.spilled_->Append(kept);
    unit.frames_.clear();
  }
  if (unit.spilled_) return unit.spilled_->Append(bytes);
  if (unit.frames_.empty() || unit.frames_.back() != batch.frame)
    unit.frames_.push_back(batch.frame);
  unit.entries_.push_back(bytes);
}

void Assembler::Close(const Entry& last, std::vector<Unit>& units) {
  Unit unit = *std::exchange(open_, std::nullopt);
  if (unit.bytes_ == 0 && !options_.exact) {
    for (Unacked& batch : unacked_) batch.needs = std::min(batch.needs, count_);
    return;
  }
  unit.time_ms_ = last.time_ms;
  units.push_back(std::move(unit));
  ++count_;
}

void Assembler::SplitRows(const ReceivedBatch& batch, std::string_view bytes, const Entry& entry,
                          std::vector<Unit>& units) {
  constexpr uint64_t kRowField = 12;
  for (Fields in(entry.body); in.Next();) {
    if (in.field() != kRowField) continue;
    Unit& unit = units.emplace_back();
    unit.frames_ = {batch.frame};
    unit.entries_ = {bytes};
    unit.only_row_ = in.bytes();
    unit.bytes_ = in.bytes().size();
    unit.time_ms_ = entry.time_ms;
    unit.is_whole_ = false;
    ++count_;
  }
}

}  // namespace millrace::client
