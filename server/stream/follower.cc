#include "server/stream/follower.h"

#include "server/history/comparing_lookups.h"
#include "server/history/rewind.h"
#include "server/history/rule_check.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::stream {

Follower::Follower(const FollowerSettings& settings, Cursor from, const history::Archive& archive,
                   binlog::ChangeSink& sink, Observer& observer,
                   const std::optional<snapshot::Loader::Setup>& loading)
    : settings_(settings),
      archive_(archive),
      sink_(sink),
      observer_(observer),
      cursor_(std::move(from)) {
  if (!loading) return;
  mailbox_ = &loading->mailbox;
  loader_.emplace(*loading, cursor_.load, sink);
}

void Follower::Follow(const std::stop_token& stop) {
  source::Dump dump = Connect(stop);
  Cursor from = cursor_;
  from.position = dump.from;
  history::ComparingLookups lookups(settings_.source, stop, ddl_ahead_);
  binlog::Decoder decoder(from, dump.mode, *history_, settings_.options, loader_ ? *loader_ : sink_,
                          lookups);
  link_ = std::move(dump.link);
  const auto finish = [&] {
    link_.reset();
    if (loader_) loader_->Detach();
    broken_ = decoder.delivering();
    std::optional<GtidSet> delivered = std::move(cursor_.delivered);
    cursor_ = decoder.reached().ToCursor();
    cursor_.delivered = std::move(delivered);
  };
  try {
    if (loader_)
      loader_->Attach(decoder, stop, history::KeyCipher(archive_.store(), archive_.destination()));
    observer_.OnConnected(cursor_.acknowledged.value_or(cursor_.position));
    Read(decoder);
  } catch (...) {
    finish();
    throw;
  }
  finish();
}

void Follower::Disconnect() {
  if (link_) link_->socket().Close();
}

source::Dump Follower::Connect(const std::stop_token& stop) {
  source::Source source(settings_.source, stop);
  if (cursor_.foreign()) {
    cursor_ = history::StartAt(source, archive_, source::LocateForeign(source, cursor_.position),
                               {}, history::Provenance::kCanalsCursor);
    sink_.Reach(binlog::Boundary(cursor_));
  }
  if (settings_.rewind && history::IsOfAnotherServer(source.facts(), cursor_)) {
    const std::optional<LoadProgress> progress = cursor_.load;
    cursor_ = history::Rewind(source, archive_, cursor_, *settings_.rewind);
    cursor_.load = progress;
    sink_.Reach(binlog::Boundary(cursor_));
  }
  if (!history_ || history_->version() != cursor_.schema_version) {
    history_ = archive_.Open(cursor_.schema_version);
  }
  if (Cursor mended = history::WithExpressions(source, archive_, cursor_, history_->schema(),
                                               *settings_.options.masks);
      mended.schema_version != cursor_.schema_version) {
    cursor_ = std::move(mended);
    sink_.Reach(binlog::Boundary(cursor_));
    history_ = archive_.Open(cursor_.schema_version);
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
bool Follower::AwaitEvent(const binlog::Decoder& decoder) {
  if (!loader_ || decoder.in_transaction()) return link_->HasBufferedEvent() || observer_.OnPause();
  if (link_->HasBufferedEvent() && !loader_->wants_turns()) return true;
  while (true) {
    const std::stop_token nudge = mailbox_->Listen();
    const std::chrono::milliseconds wait = loader_->TakeTurn();
    if (link_->HasBufferedEvent()) return true;
    if (!observer_.OnPause()) return false;
    if (link_->WaitForEvent(wait, nudge)) return true;
  }
}

void Follower::Read(binlog::Decoder& decoder) {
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
