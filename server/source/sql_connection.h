#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "server/config/settings.h"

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
class SqlConnection {
 public:
  using Row = std::vector<std::string>;  // NULL is empty.

  // The connector can neither require TLS nor check a chain without the host name, and would fall
  // back to plaintext. So it is held to the very certificate that `peer` showed.
  SqlConnection(const config::SourceSettings& settings, const VerifiedPeer& peer);
  ~SqlConnection();

  std::vector<Row> Query(const std::string& sql);

 private:
  std::unique_ptr<sql::Connection> connection_;
};

std::string QuoteName(std::string_view name);
// For a session whose sql_mode leaves backslash escapes on.
std::string QuoteText(std::string_view text);

}  // namespace millrace::source
