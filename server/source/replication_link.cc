#include "server/source/replication_link.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/sql_text.h"
#include "server/binlog/event.h"

namespace millrace::source {
namespace {

constexpr char kDump = 18;
constexpr char kDumpByGtid = 30;
constexpr uint16_t kStopAtTheEnd = 1;
constexpr uint16_t kWithAnnotations = 2;  // Only MariaDB.
constexpr uint16_t kThroughGtid = 4;
constexpr int kMissedHeartbeats = 3;
constexpr std::chrono::milliseconds kScanHeartbeat{250};

// A link runs only trivial statements, so a slow answer means that the server hangs.
config::MysqlSettings WithShortTimeout(config::MysqlSettings settings) {
  settings.reply_timeout = net::Socket::kTimeout;
  return settings;
}

std::string DumpByGtid(const GtidSet& gtids, uint32_t replica_id) {
  const std::string set = gtids.Encode();
  std::string request(1, kDumpByGtid);
  AppendLittleEndian(request, kThroughGtid, 2);
  AppendLittleEndian(request, replica_id, 4);
  AppendLittleEndian(request, 0, 4);  // No file name.
  AppendLittleEndian(request, binlog::kFirstEventOffset, 8);
  AppendLittleEndian(request, set.size(), 4);
  return request + set;
}

std::string DumpByFile(const Position& from, uint32_t replica_id, uint16_t flags) {
  const bool fits = from.offset <= std::numeric_limits<uint32_t>::max();
  std::string request(1, kDump);
  AppendLittleEndian(request, fits ? from.offset : binlog::kFirstEventOffset, 4);
  AppendLittleEndian(request, flags, 2);
  AppendLittleEndian(request, replica_id, 4);
  return request + from.file;
}

}  // namespace

DumpIdentity DumpIdentity::New() {
  static std::atomic<uint32_t> next = ByteReader(RandomBytes(4)).U32();
  constexpr uint32_t kLowestId = uint32_t{1} << 30;  // Far above those that people give servers.
  return {kLowestId + next++ % kLowestId, GtidSource(RandomBytes(16))};
}

ReplicationLink::ReplicationLink(const config::MysqlSettings& settings, const std::stop_token& stop)
    : session_(WithShortTimeout(settings), stop, {}),
      configured_id_(settings.replica_id),
      heartbeat_(settings.heartbeat) {
  // This lets MariaDB send its GTID events.
  if (session_.mariadb()) session_.Query("SET @mariadb_slave_capability = 4");
}

void ReplicationLink::StartDump(const Position& from, bool by_gtid, const DumpIdentity* identity) {
  const uint32_t replica_id = PrepareDump(identity);
  const bool mariadb = session_.mariadb();
  if (!by_gtid) return RequestDump(DumpByFile(from, replica_id, mariadb ? kWithAnnotations : 0));
  if (!mariadb) return RequestDump(DumpByGtid(*from.gtids, replica_id));
  // Without strict mode, a MariaDB that lacks this GTID would silently start at a later one.
  session_.Query(fmt::format("SET @slave_connect_state = {}, @slave_gtid_strict_mode = 1",
                             QuoteText(from.gtids->ToString())));
  RequestDump(DumpByFile({.offset = binlog::kFirstEventOffset}, replica_id, kWithAnnotations));
}

uint32_t ReplicationLink::CreationTime(const std::string& file) {
  RequestDump(DumpByFile({.file = file, .offset = binlog::kFirstEventOffset}, PrepareDump(nullptr),
                         kStopAtTheEnd));
  while (true) {
    const binlog::EventHeader header = binlog::ParseHeader(NextEvent());
    if (header.type == binlog::EventType::kFormatDescription) return header.timestamp;
  }
}

// Sets the variables that the source reads for a dump. Returns the replica id for the request.
uint32_t ReplicationLink::PrepareDump(const DumpIdentity* identity) {
  const DumpIdentity own = identity != nullptr ? *identity : DumpIdentity::New();
  const std::chrono::nanoseconds period =
      identity != nullptr ? heartbeat_ : std::min(heartbeat_, kScanHeartbeat);
  session_.Query(
      fmt::format("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "
                  "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}, "
                  "@slave_uuid = '{1}', @replica_uuid = '{1}'",
                  period.count(), own.uuid));
  // MariaDB ignores the UUID and ends any older dump with the same id, so each dump needs its own.
  return configured_id_ != 0 && !session_.mariadb() ? configured_id_ : own.replica_id;
}

void ReplicationLink::RequestDump(const std::string& request) {
  session_.channel().SendCommand(request);
  session_.channel().set_timeout(kMissedHeartbeats * heartbeat_);
}

std::string_view ReplicationLink::NextEvent() try {
  const std::string_view packet = session_.channel().Read();
  if (packet[0] != 0) Fail(ErrorKind::kUnavailable, "the source has ended the dump");
  return packet.substr(1);
} catch (const mysql::ServerError& error) {
  const bool is_cut = error.reason().find("truncated in the middle") != std::string_view::npos;
  const std::unique_ptr<ReplicationLink> next =
      is_cut && resume_ ? resume_(error.reason()) : nullptr;
  if (!next) throw;
  session_ = std::move(next->session_);
  return NextEvent();
}

}  // namespace millrace::source
