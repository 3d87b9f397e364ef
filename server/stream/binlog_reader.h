#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "server/binlog/decoder.h"
#include "server/history/schema_history.h"
#include "server/snapshot/snapshotter.h"
#include "server/source/ddl_ahead.h"
#include "server/source/source.h"

namespace millrace::stream {

// What a follower reads, and for whom.
struct ReaderSettings {
  config::MysqlSettings source;
  binlog::DecodeOptions options;
  std::optional<std::chrono::seconds> rewind;  // See config::FailoverSettings.
};

// Follows a source from a cursor into a sink, one connection after another, on one thread. Each
// connection goes on exactly where the last one ended.
class BinlogReader {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    // The source has passed its checks and a dump has begun.
    virtual void OnConnected(const Position& /*from*/) {}
    // This connection has got further than any before it: it has read a new transaction, or the
    // source has none.
    virtual void OnProgress() {}
    // The follower is about to wait for the source. False ends the connection.
    virtual bool OnPause() = 0;
  };

  // All references must outlive it. With `loading`, it also takes snapshots.
  BinlogReader(const ReaderSettings& settings, Cursor from, const history::SchemaHistory& schemas,
               binlog::ChangeSink& sink, Observer& observer,
               const std::optional<snapshot::Snapshotter::Setup>& loading = {});

  // One connection, until it fails or the observer ends it. It may be called again unless broken().
  void Follow(const std::stop_token& stop);
  // Gives up the connection, from within a call of the sink.
  void Disconnect();

  const Cursor& cursor() const { return cursor_; }  // As of the end of Follow.
  uint64_t bytes_read() const { return bytes_read_; }
  bool reading() const { return link_ != nullptr; }
  // The source is known to have had no new transaction when this connection began.
  bool began_at_end() const { return backlog_ == Backlog::kNone; }
  // The sink has a part of a transaction whose rest could not be given.
  bool broken() const { return broken_; }

 private:
  enum class Backlog : uint8_t { kUnknown, kNone, kSome };

  source::Dump Connect(const std::stop_token& stop);
  void Read(binlog::Decoder& decoder);
  bool AwaitEvent(const binlog::Decoder& decoder);

  const ReaderSettings& settings_;
  const history::SchemaHistory& schemas_;
  binlog::ChangeSink& sink_;
  Observer& observer_;
  const source::DumpIdentity identity_ = source::DumpIdentity::New();
  Cursor cursor_;
  snapshot::SnapshotRequests* snapshot_requests_ = nullptr;
  std::optional<snapshot::Snapshotter> snapshotter_;
  std::optional<tsdb::History> history_;
  source::DdlAhead ddl_ahead_;
  std::unique_ptr<source::ReplicationLink> link_;
  Backlog backlog_ = Backlog::kUnknown;  // Only MySQL's GTIDs tell.
  uint64_t bytes_read_ = 0;
  bool broken_ = false;
};

}  // namespace millrace::stream
