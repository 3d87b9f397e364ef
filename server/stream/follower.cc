#include "server/stream/follower.h"

#include "server/history/rewind.h"
#include "server/history/start.h"
#include "server/source/locate.h"
#include "server/source/source_lookups.h"

namespace millrace::stream {

Follower::Follower(const FollowerSettings& settings, Cursor from, const history::Archive& archive,
                   binlog::ChangeSink& sink, Observer& observer)
    : settings_(settings),
      archive_(archive),
      sink_(sink),
      observer_(observer),
      cursor_(std::move(from)) {}

void Follower::Follow(const std::stop_token& stop) {
  source::Dump dump = Connect(stop);
  link_ = std::move(dump.link);
  Cursor from = cursor_;
  from.position = dump.from;
  source::SourceLookups lookups(settings_.source, stop);
  binlog::Decoder decoder(from, dump.mode, *history_, settings_.options, sink_, lookups);
  const auto finish = [&] {
    link_.reset();
    broken_ = decoder.delivering();
    std::optional<GtidSet> delivered = std::move(cursor_.delivered);
    cursor_ = decoder.reached().ToCursor();
    cursor_.delivered = std::move(delivered);
  };
  try {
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
    cursor_ = history::Rewind(source, archive_, cursor_, *settings_.rewind);
    sink_.Reach(binlog::Boundary(cursor_));
  }
  if (!history_ || history_->version() != cursor_.schema_version) {
    history_ = archive_.Open(cursor_.schema_version);
  }
  return source.StartDump(cursor_);
}

void Follower::Read(binlog::Decoder& decoder) {
  while (link_->HasBufferedEvent() || observer_.OnPause()) {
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
