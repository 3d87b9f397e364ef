#include "server/mysql/row_session.h"

#include <algorithm>
#include <array>

#include "base/byte_reader.h"
#include "server/binlog/event_checker.h"
#include "server/mysql/login.h"
#include "tsdb/statement.h"

namespace millrace::mysql {
namespace {

constexpr char kQueryCommand = 3;

bool EndsList(std::string_view packet) { return packet[0] == '\xfe' && packet.size() < 9; }

}  // namespace

RowSession::RowSession(config::MysqlSettings settings, std::stop_token stop,
                       const SessionOptions& options)
    : settings_(std::move(settings)), stop_(std::move(stop)), options_(options) {
  Connect();
}

void RowSession::RequireServer(const std::string& uuid) const {
  if (server_uuid_ != uuid)
    Fail(ErrorKind::kUnavailable, "two servers answer at {}", settings_.address().ToString());
}

bool RowSession::mariadb() const { return tsdb::IsMariaDb(version_); }

void RowSession::Connect() {
  channel_ = LogIn(settings_, stop_);
  channel_->set_timeout(settings_.reply_timeout);
  for (const std::string& statement : SessionSetUp(options_)) Query(statement);
  version_ = binlog::ParseServerVersion(Value("@@GLOBAL.version"));
  const std::string uuid =
      mariadb() ? MariaDbIdentity(Value("@@GLOBAL.server_id")) : Value("@@GLOBAL.server_uuid");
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
  // Leaving early closes the connection, which makes the server end the query and free its locks.
  std::unique_ptr<PacketChannel> channel = std::move(channel_);
  channel->SendCommand(kQueryCommand + sql);
  if (channel->Read()[0] != 0) {          // 0 starts the OK packet of a statement without a result.
    while (!EndsList(channel->Read())) {  // Skips the definitions of the columns.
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

std::string WithoutValues(const ServerError& error) {
  constexpr std::array kQuoteOnlyNames = {
      1044, 1045, 1142, 1143, 1227,  // Access is denied.
      1049, 1054, 1146, 1176,        // No such database, column, table or key.
      1038, 1040, 1153,              // Out of sort memory, connections or packet size.
      1412, 1969, 3024};             // The definition has changed, or time is up.
  if (error.transient() || std::ranges::count(kQuoteOnlyNames, error.code()) > 0)
    return error.what();
  return fmt::format(
      "MySQL error {0}, whose text is left out as it may quote a row; `perror {0}` explains it",
      error.code());
}

}  // namespace millrace::mysql
