#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "proto/sql_text.h"
#include "server/config/settings.h"
#include "tsdb/sql_database.h"

namespace sql {
class Connection;
}

namespace millrace::source {

// A server that the replication client has reached and checked.
struct VerifiedPeer {
  std::string address;
  std::string fingerprint;  // Of its TLS certificate; empty without TLS.
};

// Blocking SQL through Connector/C++. Every failure is a ServerError.
class SqlConnection final : public tsdb::SqlSession {
 public:
  // The connector can neither require TLS nor check a chain without the host name, and would fall
  // back to plaintext. So it is held to the very certificate that `peer` showed.
  SqlConnection(const config::SourceSettings& settings, const VerifiedPeer& peer);
  ~SqlConnection() override;

  std::vector<Row> Query(const std::string& sql) override;

 private:
  std::unique_ptr<sql::Connection> connection_;
};

}  // namespace millrace::source
