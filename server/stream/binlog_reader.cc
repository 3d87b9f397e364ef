#include "server/stream/binlog_reader.h"

#include "server/history/comparing_lookups.h"
#include "server/history/rewind.h"
#include "server/history/rule_check.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::stream {

BinlogReader::BinlogReader(const ReaderSettings& settings, Cursor from,
                           const history::SchemaHistory& schemas, binlog::ChangeSink& sink,
                           Observer& observer,
                           const std::optional<snapshot::Snapshotter::Setup>& snapshots)
    : settings_(settings),
      schemas_(schemas),
      sink_(sink),
      observer_(observer),
      cursor_(std::move(from)) {
  if (!snapshots) return;
  snapshot_requests_ = &snapshots->requests;
  snapshotter_.emplace(*snapshots, cursor_.snapshot, sink);
}

void BinlogReader::Follow(const std::stop_token& stop) {
  source::Dump dump = Connect(stop);
  Cursor from = cursor_;
  from.position = dump.from;
  history::ComparingLookups lookups(settings_.source, stop, ddl_ahead_);
  binlog::Decoder decoder(from, dump.mode, *history_, settings_.options,
                          snapshotter_ ? *snapshotter_ : sink_, lookups);
  link_ = std::move(dump.link);
  const auto finish = [&] {
    link_.reset();
    if (snapshotter_) snapshotter_->Detach();
    broken_ = decoder.delivering();
    std::optional<GtidSet> delivered = std::move(cursor_.delivered);
    cursor_ = decoder.reached().ToCursor();
    cursor_.delivered = std::move(delivered);
  };
  try {
    if (snapshotter_)
      snapshotter_->Attach(decoder, stop,
                           history::KeyCipher(schemas_.store(), schemas_.destination()));
    observer_.OnConnected(cursor_.acknowledged.value_or(cursor_.position));
    Read(decoder);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void BinlogReader::Disconnect() {
  if (link_) link_->socket().Close();
}

source::Dump BinlogReader::Connect(const std::stop_token& stop) {
  source::Source source(settings_.source, stop);
  if (cursor_.foreign()) {
    cursor_ = history::StartAt(source, schemas_, source::LocateForeign(source, cursor_.position),
                               {}, history::Provenance::kCanalsCursor);
    sink_.Reach(binlog::Boundary(cursor_));
  }
  if (settings_.rewind && history::IsOfAnotherServer(source.facts(), cursor_)) {
    const std::optional<SnapshotProgress> progress = cursor_.snapshot;
    cursor_ = history::Rewind(source, schemas_, cursor_, *settings_.rewind);
    cursor_.snapshot = progress;
    sink_.Reach(binlog::Boundary(cursor_));
  }
  if (!history_ || history_->version() != cursor_.schema_version) {
    history_ = schemas_.Open(cursor_.schema_version);
  }
  if (Cursor mended = history::WithExpressions(source, schemas_, cursor_, history_->schema(),
                                               *settings_.options.masks);
      mended.schema_version != cursor_.schema_version) {
    cursor_ = std::move(mended);
    sink_.Reach(binlog::Boundary(cursor_));
    history_ = schemas_.Open(cursor_.schema_version);
  }
  history::CheckRulesAt(source, cursor_, history_->schema(), settings_.options);
  source::Dump dump = source.StartDump(cursor_, &identity_);
  const source::ServerFacts& facts = source.facts();
  const Position& read = cursor_.acknowledged ? *cursor_.acknowledged : cursor_.position;
  backlog_ = Backlog::kUnknown;
  if (dump.mode.by_gtid && !facts.mariadb() && read.gtids) {
    const bool has_all = facts.executed.Minus(facts.purged).IsSubsetOf(*read.gtids);
    backlog_ = has_all ? Backlog::kNone : Backlog::kSome;
  }
  return dump;
}

// False if the observer ends the connection.
bool BinlogReader::AwaitEvent(const binlog::Decoder& decoder) {
  if (!snapshotter_ || decoder.in_transaction())
    return link_->HasBufferedEvent() || observer_.OnPause();
  if (link_->HasBufferedEvent() && !snapshotter_->wants_turns()) return true;
  while (true) {
    const std::stop_token nudge = snapshot_requests_->Listen();
    const std::chrono::milliseconds wait = snapshotter_->TakeTurn();
    if (link_->HasBufferedEvent()) return true;
    if (!observer_.OnPause()) return false;
    if (link_->WaitForEvent(wait, nudge)) return true;
  }
}

void BinlogReader::Read(binlog::Decoder& decoder) {
  // MySQL also sends heartbeats while it skips to a GTID, and one when it gets there. Those say
  // nothing of the events that follow.
  const auto idle_from = std::chrono::steady_clock::now() + settings_.source.heartbeat / 2;
  const auto shows_idle_source = [&] {
    return backlog_ != Backlog::kSome && std::chrono::steady_clock::now() >= idle_from;
  };
  while (AwaitEvent(decoder)) {
    const bool was_in_new_transaction = decoder.in_transaction() && !decoder.replaying();
    const std::string_view bytes = link_->NextEvent();
    bytes_read_ += bytes.size();
    const binlog::Event event = decoder.Feed(bytes);
    if (event.is_heartbeat() ? shows_idle_source()
                             : was_in_new_transaction && !decoder.in_transaction()) {
      observer_.OnProgress();
    }
  }
}

}  // namespace millrace::stream
