#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "proto/position.h"
#include "server/config/settings.h"
#include "server/mysql/row_session.h"

namespace millrace::source {

// DumpIdentity is how a source recognises a replica. A new dump ends an older one that has the same
// identity, which would otherwise linger on the source until a heartbeat cannot be sent.
struct DumpIdentity {
  static DumpIdentity New();

  uint32_t replica_id = 0;  // MariaDB goes by this. MySQL gets the configured id, if there is one.
  std::string uuid;         // MySQL goes by this.
};

// ReplicationLink is a connection that carries one binlog dump. A Source opens it and hands it to
// the reader of the dump, and one thread at a time may call it. It fails as mysql::RowSession does,
// but never connects again: destroy a link once a call has thrown.
class ReplicationLink {
 public:
  ReplicationLink(const config::MysqlSettings& settings, const std::stop_token& stop);

  net::Socket& socket() { return session_.channel().socket(); }
  const std::string& server_uuid() const { return session_.server_uuid(); }

  // Without `identity`, the dump gets a new one and frequent heartbeats, so that the source ends it
  // soon after the link is closed.
  void StartDump(const Position& from, bool by_gtid, const DumpIdentity* identity = nullptr);
  void Quit() { session_.channel().Quit(); }  // Only before a dump.
  // A crash of MariaDB can leave half an event at the end of a file, which ends the dump. `resume`
  // then gets the server's message, and returns a dump that starts after that file, or null.
  using Resume = std::function<std::unique_ptr<ReplicationLink>(std::string_view message)>;
  void OnCutEvent(Resume resume) { resume_ = std::move(resume); }
  // Returns when a binlog file was created. It starts a dump, so the link has no further use.
  uint32_t CreationTime(const std::string& file);
  // Waits for one whole event, which is valid until the next call. Throws kUnavailable after three
  // missed heartbeats.
  std::string_view NextEvent();
  bool HasBufferedEvent() const { return session_.channel().HasBufferedPacket(); }
  bool WaitForEvent(std::chrono::milliseconds wait, const std::stop_token& nudge) {
    return session_.channel().WaitForBytes(wait, nudge);
  }

 private:
  uint32_t PrepareDump(const DumpIdentity* identity);
  void RequestDump(const std::string& request);

  mysql::RowSession session_;
  uint32_t configured_id_;
  std::chrono::milliseconds heartbeat_;
  Resume resume_;
};

}  // namespace millrace::source
