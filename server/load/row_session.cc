#include "server/load/row_session.h"

#include "proto/byte_reader.h"
#include "server/binlog/event_checker.h"
#include "server/source/login.h"
#include "server/source/replication_link.h"
#include "server/source/session.h"
#include "tsdb/statement.h"

namespace millrace::load {
namespace {

constexpr source::SessionOptions kSession{.sql_mode = "ALLOW_INVALID_DATES",
                                          .utc = true,
                                          .binary_results = true,
                                          .read_only = true,
                                          .lock_wait_seconds = 1,
                                          .sort_bytes = 16384};

bool EndsList(std::string_view packet) { return packet[0] == '\xfe' && packet.size() < 9; }

}  // namespace

RowSession::RowSession(const config::SourceSettings& settings, const std::stop_token& stop)
    : settings_(settings), stop_(stop) {
  Connect();
}

bool RowSession::mariadb() const { return tsdb::IsMariaDb(version_); }

void RowSession::Connect() {
  channel_ = source::LogIn(settings_, stop_);
  channel_->set_timeout(settings_.reply_timeout);
  for (const std::string& statement : source::SessionSetUp(kSession)) Query(statement);
  version_ = binlog::ParseServerVersion(Value("@@version"));
  const std::string uuid =
      mariadb() ? source::MariaDbIdentity(Value("@@server_id")) : Value("@@server_uuid");
  if (!server_uuid_.empty() && uuid != server_uuid_) {
    channel_.reset();
    Fail(ErrorKind::kUnavailable, "another server answers at {} now",
         settings_.address().ToString());
  }
  server_uuid_ = uuid;
}

void RowSession::Scan(const std::string& sql,
                      const std::function<bool(std::string_view row)>& visit) {
  if (!channel_) Connect();
  std::unique_ptr<source::PacketChannel> channel = std::move(channel_);
  channel->SendCommand("\x03" + sql);
  if (channel->Read()[0] != 0) {
    while (!EndsList(channel->Read())) {
    }
    for (std::string_view row = channel->Read(); !EndsList(row); row = channel->Read()) {
      if (!visit(row)) return;
    }
  }
  channel_ = std::move(channel);
}

std::vector<RowSession::Row> RowSession::Query(const std::string& sql) {
  std::vector<Row> rows;
  Scan(sql, [&rows](std::string_view bytes) {
    Row& row = rows.emplace_back();
    for (const auto& value : ValuesOf(bytes)) row.emplace_back(value.value_or(""));
    return true;
  });
  return rows;
}

std::vector<std::optional<std::string_view>> ValuesOf(std::string_view row) {
  std::vector<std::optional<std::string_view>> values;
  for (ByteReader in(row); !in.empty();) values.push_back(in.NullableBytes());
  return values;
}

}  // namespace millrace::load
