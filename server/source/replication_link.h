#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "proto/position.h"
#include "server/config/settings.h"
#include "server/mysql/packet_channel.h"

namespace millrace::source {

// A source ends an older dump of the same identity, which would otherwise linger until its next
// heartbeats fail.
struct DumpIdentity {
  static DumpIdentity New();

  uint32_t replica_id = 0;  // MySQL goes by the UUID, and gets the configured id if there is one.
  std::string uuid;
};

// A logged-in connection that carries one binlog dump.
class ReplicationLink {
 public:
  ReplicationLink(const config::MysqlSettings& settings, const std::stop_token& stop);

  net::Socket& socket() { return channel_->socket(); }
  const std::string& server_uuid() const { return server_uuid_; }

  // Without an identity it gets one of its own, and ends on the source soon after it is closed.
  void StartDump(const Position& from, bool by_gtid, const DumpIdentity* identity = nullptr);
  void Quit() { channel_->Quit(); }  // Only before a dump.
  // A crash of MariaDB can leave half an event at the end of a file, which ends the dump. This then
  // gets the server's message, and returns a dump of what follows that file, or null.
  using Resume = std::function<std::unique_ptr<ReplicationLink>(std::string_view message)>;
  void OnCutEvent(Resume resume) { resume_ = std::move(resume); }
  // When a binlog file was begun. This uses up the link.
  uint32_t CreationTime(const std::string& file);
  // Waits for one whole event, which is valid until the next call. Three missed heartbeats throw
  // kUnavailable.
  std::string_view NextEvent();
  bool HasBufferedEvent() const { return channel_->HasBufferedPacket(); }
  bool WaitForEvent(std::chrono::milliseconds wait, const std::stop_token& nudge) {
    return channel_->WaitForBytes(wait, nudge);
  }

 private:
  void Query(const std::string& sql);
  std::string Select(const std::string& variable);
  uint32_t PrepareDump(const DumpIdentity* identity);
  void RequestDump(const std::string& request);

  std::unique_ptr<mysql::PacketChannel> channel_;
  uint32_t configured_id_;
  std::chrono::milliseconds heartbeat_;
  bool mariadb_ = false;
  std::string server_uuid_;
  Resume resume_;
};

}  // namespace millrace::source
