#include "server/source/replication_link.h"

#include <algorithm>
#include <atomic>
#include <limits>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/sql_text.h"
#include "server/binlog/event_checker.h"
#include "server/mysql/login.h"
#include "server/mysql/server_error.h"
#include "server/mysql/session.h"
#include "tsdb/statement.h"

namespace millrace::source {
namespace {

constexpr char kQuery = 3;
constexpr char kDump = 18;
constexpr char kDumpByGtid = 30;
constexpr uint16_t kStopAtTheEnd = 1;
constexpr uint16_t kWithAnnotations = 2;  // Only MariaDB.
constexpr uint16_t kThroughGtid = 4;
constexpr int kMissedHeartbeats = 3;
constexpr std::chrono::milliseconds kScanHeartbeat{250};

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
    : channel_(mysql::LogIn(settings, stop)),
      configured_id_(settings.replica_id),
      heartbeat_(settings.heartbeat) {
  for (const std::string& statement : mysql::SessionSetUp({})) Query(statement);
  mariadb_ = tsdb::IsMariaDb(binlog::ParseServerVersion(Select("version")));
  server_uuid_ = mariadb_ ? mysql::MariaDbIdentity(Select("server_id")) : Select("server_uuid");
  if (mariadb_) Query("SET @mariadb_slave_capability = 4");  // It may send GTID events.
}

std::string ReplicationLink::Select(const std::string& variable) {
  Query("SELECT @@GLOBAL." + variable);
  channel_->Read();  // The column's definition.
  channel_->Read();  // The end of the definitions.
  std::string value(ByteReader(channel_->Read()).PackedBytes());
  channel_->Read();  // The end of the rows.
  return value;
}

void ReplicationLink::StartDump(const Position& from, bool by_gtid, const DumpIdentity* identity) {
  const uint32_t replica_id = PrepareDump(identity);
  if (!by_gtid) return RequestDump(DumpByFile(from, replica_id, mariadb_ ? kWithAnnotations : 0));
  if (!mariadb_) return RequestDump(DumpByGtid(*from.gtids, replica_id));
  // Without strict mode, it would go on after the next higher GTID if it lacks this one.
  Query(fmt::format("SET @slave_connect_state = {}, @slave_gtid_strict_mode = 1",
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

// Returns the replica id to ask with.
uint32_t ReplicationLink::PrepareDump(const DumpIdentity* identity) {
  const DumpIdentity own = identity != nullptr ? *identity : DumpIdentity::New();
  const std::chrono::nanoseconds period =
      identity != nullptr ? heartbeat_ : std::min(heartbeat_, kScanHeartbeat);
  Query(
      fmt::format("SET @master_binlog_checksum = 'CRC32', @source_binlog_checksum = 'CRC32', "
                  "@master_heartbeat_period = {0}, @source_heartbeat_period = {0}, "
                  "@slave_uuid = '{1}', @replica_uuid = '{1}'",
                  period.count(), own.uuid));
  // MariaDB ends an older dump that has the same id, whatever else it says of itself.
  return configured_id_ != 0 && !mariadb_ ? configured_id_ : own.replica_id;
}

void ReplicationLink::RequestDump(const std::string& request) {
  channel_->SendCommand(request);
  channel_->set_timeout(kMissedHeartbeats * heartbeat_);
}

std::string_view ReplicationLink::NextEvent() try {
  const std::string_view packet = channel_->Read();
  if (packet[0] != 0) Fail(ErrorKind::kUnavailable, "the source has ended the dump");
  return packet.substr(1);
} catch (const mysql::ServerError& error) {
  const bool is_cut = error.reason().find("truncated in the middle") != std::string_view::npos;
  const std::unique_ptr<ReplicationLink> next =
      is_cut && resume_ ? resume_(error.reason()) : nullptr;
  if (!next) throw;
  channel_ = std::move(next->channel_);
  return NextEvent();
}

void ReplicationLink::Query(const std::string& sql) {
  channel_->SendCommand(kQuery + sql);
  channel_->Read();
}

}  // namespace millrace::source
