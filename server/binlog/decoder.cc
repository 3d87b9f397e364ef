#include "server/binlog/decoder.h"

#include <algorithm>

namespace millrace::binlog {
namespace {

// After a change of log_bin, file names no longer give the order of files, but their times do.
bool HasReached(const Position& position, const Position& goal) {
  const bool comparable =
      (position.gtids && goal.gtids) || BinlogBaseName(position.file) == BinlogBaseName(goal.file);
  return comparable ? position.Covers(goal) : position.file_created > goal.file_created;
}

}  // namespace

Decoder::Decoder(const Cursor& from, const ReadMode& mode, tsdb::History& history,
                 const DecodeOptions& options, ChangeSink& sink, Lookups& lookups)
    : history_(history),
      options_(options),
      sink_(sink),
      lookups_(lookups),
      ddl_context_(options.exact ? lookups.OpenDdlContext(from.position) : nullptr),
      catalog_(history, options, sink, lookups),
      collector_(catalog_, options, ddl_context_.get()),
      reader_(from.position, mode, *this),
      read_(Cursor{.position = from.position,
                   .schema_version = from.schema_version,
                   .snapshot = from.snapshot}),
      read_version_(from.schema_version),
      reached_(Cursor{from.position, from.schema_version, from.acknowledged, std::nullopt,
                      from.snapshot}),
      acknowledged_(from.acknowledged),
      load_(from.snapshot) {
  catalog_.StartAt(from.position);
}

void Decoder::OnStart(const GroupReader& reader) {
  collector_.OnStart(reader);
  catalog_.Trim();
  catalog_.Reach(reader.position());
  if (!acknowledged_) return;
  const GtidEvent* gtid = reader.group().gtid;
  const Position& before = reader.position();
  const bool covered = gtid != nullptr && acknowledged_->gtids
                           ? acknowledged_->gtids->Contains(gtid->gtid())
                           : IsAhead(*acknowledged_, before);
  if (covered) collector_.MarkAcknowledged();
}

void Decoder::OnEnd() {
  const Group& group = reader_.group();
  std::optional<Prepared> prepared;
  if (group.ending == Ending::kXaPrepare) Park();
  if (group.ending == Ending::kXaCommit || group.ending == Ending::kXaRollback) {
    prepared = TakePrepared();
  }
  const bool commits = !collector_.acknowledged() && group.ending != Ending::kRollback &&
                       group.ending != Ending::kXaRollback && group.ending != Ending::kXaPrepare;
  if (commits && group.ending == Ending::kXaCommit && !prepared) prepared = FindEarlierPrepare();

  const Gtid* gtid = group.gtid != nullptr ? &group.gtid->gtid() : nullptr;
  if (read_version_ != history_.version() || !read_.TryAdvance(reader_.position(), gtid)) {
    read_ = ReadBoundary();
    read_version_ = history_.version();
  }
  std::optional<Boundary> held_back;
  if (acknowledged_ || !prepared_.empty()) held_back = HeldBackBoundary();
  const Boundary& after = held_back ? *held_back : read_;

  HeldTransaction& changes = prepared ? prepared->held : collector_.held();
  if (commits && changes.has_changes()) Deliver(changes, after, prepared ? &*prepared : nullptr);
  // The sink may have called SetLoad.
  if (held_back && options_.copy) *held_back = HeldBackBoundary();
  collector_.held().Clear();
  sink_.Reach(after);
  reached_ = after;
  delivering_ = false;
}

void Decoder::OnMove() {
  read_ = Boundary(
      Cursor{.position = reader_.position(), .schema_version = read_version_, .snapshot = load_});
  reached_ = HeldBackBoundary();
  sink_.Reach(reached_);
}

void Decoder::SetLoad(const SnapshotProgress& progress) {
  Cursor cursor = read_.ToCursor();
  cursor.snapshot = load_ = progress;
  read_ = Boundary(std::move(cursor));
}

void Decoder::Interject(const std::function<void(const Boundary& after)>& write) {
  const Boundary after = HeldBackBoundary();
  delivering_ = true;
  if (write) write(after);
  sink_.Reach(after);
  reached_ = after;
  delivering_ = false;
}

void Decoder::Park() {
  const Group& group = reader_.group();
  size_t memory = collector_.held().memory();
  for (const Prepared& other : prepared_) memory += other.held.memory();
  if (memory > SpillOptions::kDefaultMemoryLimit) collector_.held().MoveToDisk();
  prepared_.push_back({group.xa_id, read_.ToCursor(),
                       std::exchange(collector_.held(), HeldTransaction(options_.spool_folder)),
                       group.thread_id, group.begin});
}

std::optional<Decoder::Prepared> Decoder::TakePrepared() {
  const auto found = std::ranges::find(prepared_, reader_.group().xa_id, &Prepared::xa_id);
  if (found == prepared_.end()) return std::nullopt;
  Prepared prepared = std::move(*found);
  prepared_.erase(found);
  return prepared;
}

// Fetches an XA transaction that was prepared before this dump began. It has kept its tables locked
// since, so the definitions at its commit also fit its rows.
Decoder::Prepared Decoder::FindEarlierPrepare() {
  Position commit = reader_.position();
  commit.offset = reader_.group().start.offset;
  Collector collector(catalog_, options_);
  const Group prepare = lookups_.VisitPrepare(reader_.group().xa_id, commit, collector);
  return {
      .held = std::move(collector.held()), .thread_id = prepare.thread_id, .begin = prepare.begin};
}

void Decoder::Deliver(HeldTransaction& changes, const Boundary& after, const Prepared* prepared) {
  const Group& group = reader_.group();
  const bool markers =
      group.ending != Ending::kStatement && !options_.drop.drop_transaction_markers;
  const TransactionInfo transaction{reader_.position(), group.gtid};
  delivering_ = true;
  sink_.Open(transaction, after);
  if (prepared != nullptr) {
    EventPlace begin = group.end;
    begin.length = prepared->begin.length;
    if (markers) sink_.Begin(begin, prepared->thread_id);
    changes.Replay(sink_, rows_, group.end);
  } else {
    if (markers) sink_.Begin(group.begin, group.thread_id);
    changes.Replay(sink_, rows_, std::nullopt);
  }
  if (markers) sink_.End(group.end, group.xid);
}

Boundary Decoder::ReadBoundary() const {
  const GtidEvent* gtid = reader_.group().gtid;
  return Boundary(
      Cursor{
          .position = reader_.position(), .schema_version = history_.version(), .snapshot = load_},
      gtid != nullptr ? gtid->gtid() : Gtid{});
}

// The boundary to report. It stays before the oldest open XA transaction, so that a restart reads
// that again, and its `acknowledged` says how far the consumer has really come.
Boundary Decoder::HeldBackBoundary() {
  const Position& position = reader_.position();
  if (acknowledged_ && HasReached(position, *acknowledged_)) acknowledged_.reset();
  if (!acknowledged_ && prepared_.empty()) return read_;
  // Another server may order the transactions differently.
  if (acknowledged_ && acknowledged_->gtids && position.gtids) {
    acknowledged_->gtids->Add(*position.gtids);
  }
  Cursor cursor = prepared_.empty() ? read_.ToCursor() : prepared_.front().before;
  cursor.acknowledged = acknowledged_.value_or(position);
  cursor.snapshot = load_;
  return Boundary(std::move(cursor));
}

}  // namespace millrace::binlog
