#include "server/stream/follower.h"

#include "server/history/rewind.h"
#include "server/history/start.h"
#include "server/source/locate.h"
#include "server/source/source_lookups.h"

namespace millrace::stream {

Follower::Follower(const FollowerSettings& settings, Cursor from, const history::Archive& archive,
                   binlog::ChangeSink& sink, Observer& observer,
                   const std::optional<load::Loader::Setup>& loading)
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
  link_ = std::move(dump.link);
  Cursor from = cursor_;
  from.position = dump.from;
  source::SourceLookups lookups(settings_.source, stop);
  binlog::Decoder decoder(from, dump.mode, *history_, settings_.options, loader_ ? *loader_ : sink_,
                          lookups);
  const auto finish = [&] {
    link_.reset();
    if (loader_) loader_->Detach();
    broken_ = decoder.delivering();
    std::optional<GtidSet> delivered = std::move(cursor_.delivered);
    cursor_ = decoder.reached().ToCursor();
    cursor_.delivered = std::move(delivered);
  };
  try {
    if (loader_) loader_->Attach(decoder, stop);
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
  return source.StartDump(cursor_);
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
  while (AwaitEvent(decoder)) {
    const bool was_in_transaction = decoder.in_transaction();
    const std::string_view bytes = link_->NextEvent();
    bytes_read_ += bytes.size();
    const binlog::Event event = decoder.Feed(bytes);
    if ((was_in_transaction && !decoder.in_transaction() && !decoder.replaying()) ||
        event.is_heartbeat()) {
      observer_.OnProgress();
    }
  }
}

}  // namespace millrace::stream
