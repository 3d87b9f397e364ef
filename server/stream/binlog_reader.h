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

// ReaderSettings says which source a reader reads, and what its consumer is to get.
struct ReaderSettings {
  config::MysqlSettings source;
  binlog::DecodeOptions options;
  std::optional<std::chrono::seconds> rewind;  // See config::FailoverSettings.
};

// BinlogReader reads a source's binlog from a cursor into a sink. A Stream or the `tail` command
// owns it, and one thread calls it. A failure ends the connection and is thrown; the next
// connection goes on exactly where that one ended.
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
    // The reader is about to wait for the source. Returning false ends the connection.
    virtual bool OnPause() = 0;
  };

  // All references must outlive it. With `snapshots`, it also takes those.
  BinlogReader(const ReaderSettings& settings, Cursor from, const history::SchemaHistory& schemas,
               binlog::ChangeSink& sink, Observer& observer,
               const std::optional<snapshot::Snapshotter::Setup>& snapshots = {});

  // Reads over one connection, until it fails or the observer ends it. It may be called again
  // unless broken().
  void Follow(const std::stop_token& stop);
  // Gives up the connection, from within a call of the sink.
  void Disconnect();

  const Cursor& cursor() const { return cursor_; }  // As of the end of Follow.
  uint64_t bytes_read() const { return bytes_read_; }
  bool reading() const { return link_ != nullptr; }
  // The source is known to have had no new transaction when this connection began.
  bool began_at_end() const { return backlog_ == Backlog::kNone; }
  // The sink has been given part of a transaction, and the rest could not follow.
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
