#include "server/mysql/sql_connection.h"

#include <cppconn/connection.h>
#include <cppconn/driver.h>
#include <cppconn/exception.h>
#include <cppconn/resultset.h>
#include <cppconn/statement.h>

#include "base/cancellable.h"
#include "base/files.h"
#include "base/text.h"
#include "server/mysql/login.h"
#include "server/mysql/server_error.h"

namespace millrace::mysql {
namespace {

constexpr int kConnectSeconds = 10;

// A stop cannot interrupt the connector, and leaves `call` running. So it must own what it touches.
template <typename Call>
auto CallConnector(const std::stop_token& stop, Call call) try {
  return CallCancellable(stop, std::move(call));
} catch (const sql::SQLException& error) {
  throw ServerError(error.getErrorCode(), error.what());
}

std::shared_ptr<sql::Connection> Connect(sql::Driver& driver, const config::MysqlSettings& settings,
                                         const VerifiedPeer& peer,
                                         const std::string& first_statement,
                                         Statements statements) {
  const bool ipv6 = peer.address.find(':') != std::string::npos;
  sql::ConnectOptionsMap options;
  options["hostName"] = sql::SQLString(
      fmt::format("tcp://{}:{}", ipv6 ? "[" + peer.address + "]" : peer.address, settings.port));
  options["userName"] = sql::SQLString(settings.user);
  options["password"] = sql::SQLString(settings.password.Get());
  options["OPT_CHARSET_NAME"] = sql::SQLString("utf8mb4");
  options["OPT_CONNECT_TIMEOUT"] = kConnectSeconds;
  options["OPT_READ_TIMEOUT"] = static_cast<int>(settings.reply_timeout.count());
  options["OPT_WRITE_TIMEOUT"] = static_cast<int>(settings.reply_timeout.count());
  // This runs before the connector's own queries, which the server's default limits could break.
  options["preInit"] = sql::SQLString(first_statement);
  options["OPT_LOCAL_INFILE"] = 0;
  if (statements == Statements::kMany) {
    options["CLIENT_MULTI_STATEMENTS"] = true;
    options["CLIENT_FOUND_ROWS"] = true;
  }

  const MemoryFile pin(fmt::format("[client]\nssl-fp={}\ntls-version={}\n", peer.fingerprint,
                                   Join(settings.tls.versions, ",")));
  const net::KeyAndCertificates identity = settings.tls.identity.Get();
  const MemoryFile certificates(identity.certificates);
  const MemoryFile key(identity.key);
  if (!peer.fingerprint.empty()) {
    options["sslEnforce"] = true;
    options["readDefaultFile"] = sql::SQLString(pin.path());
    if (!identity.certificates.empty()) {
      options["sslCert"] = sql::SQLString(certificates.path());
      options["sslKey"] = sql::SQLString(key.path());
    }
  }
  return std::shared_ptr<sql::Connection>(driver.connect(options));
}

// The connector reports neither how many results follow nor their row counts. So `statements` end
// with a SELECT of one number, which this returns.
int64_t NumberAtTheEnd(sql::Connection& connection, const std::string& statements) {
  const std::unique_ptr<sql::Statement> statement(connection.createStatement());
  bool has_rows = statement->execute(statements);
  while (!has_rows) has_rows = statement->getMoreResults();
  const std::unique_ptr<sql::ResultSet> result(statement->getResultSet());
  result->next();
  return result->getInt64(1);
}

std::vector<SqlConnection::Row> RowsOf(sql::Connection& connection, const std::string& sql) {
  const std::unique_ptr<sql::Statement> statement(connection.createStatement());
  std::vector<SqlConnection::Row> rows;
  if (!statement->execute(sql)) return rows;
  const std::unique_ptr<sql::ResultSet> result(statement->getResultSet());
  const unsigned width = result->getMetaData()->getColumnCount();
  while (result->next()) {
    SqlConnection::Row& row = rows.emplace_back();
    for (unsigned column = 1; column <= width; ++column) {
      row.push_back(result->getString(column).asStdString());
    }
  }
  return rows;
}

}  // namespace

SqlConnection::SqlConnection(const config::MysqlSettings& settings, const VerifiedPeer& peer,
                             const SessionOptions& session, std::stop_token stop,
                             Statements statements)
    : stop_(std::move(stop)) {
  static sql::Driver* const driver = get_driver_instance();
  const auto [variables, transactions] = SessionSetUp(session);
  connection_ = CallConnector(stop_, [settings, peer, first = variables, statements] {
    return Connect(*driver, settings, peer, first, statements);
  });
  Query(transactions);
}

std::unique_ptr<SqlConnection> SqlConnection::Open(const config::MysqlSettings& settings,
                                                   const SessionOptions& session,
                                                   std::stop_token stop, Statements statements) {
  VerifiedPeer peer{settings.host};
  if (settings.tls.mode != config::TlsMode::kDisabled) {
    const std::unique_ptr<PacketChannel> probe = LogIn(settings, stop);
    peer = {probe->socket().peer_address(), probe->socket().peer_fingerprint()};
    probe->Quit();
  }
  return std::make_unique<SqlConnection>(settings, peer, session, std::move(stop), statements);
}

int64_t SqlConnection::Execute(const std::string& sql, std::string_view outcome) {
  return CallConnector(
      stop_, [connection = connection_, statements = fmt::format("{}\n;SELECT {}", sql, outcome)] {
        return NumberAtTheEnd(*connection, statements);
      });
}

std::vector<SqlConnection::Row> SqlConnection::Query(const std::string& sql) {
  return CallConnector(stop_, [connection = connection_, sql] { return RowsOf(*connection, sql); });
}

}  // namespace millrace::mysql
