#pragma once

#include <atomic>
#include <stop_token>
#include <string>

#include "net/login_throttle.h"
#include "server/admin/stores.h"
#include "server/api/rate_limit.h"
#include "server/http/http_server.h"

namespace millrace::api {

struct Call;
struct Route;

// Api admits, routes and logs the requests of the admin API. The Monitor owns it. Any thread may
// call. Every failure becomes a response, in JSON.
class Api {
 public:
  Api(config::Configuration configuration, std::string node, admin::Stores::Server server)
      : configuration_(std::move(configuration)),
        node_(std::move(node)),
        server_(std::move(server)) {}

  static bool Serves(const http::Request& request);
  static http::Response Refusal(unsigned status, const std::string& text,
                                const std::string& key = "");

  bool is_on() const { return !configuration_.server().settings.admin_password_hash.empty(); }
  bool HasAdminLogin(const http::Request& request) const;  // It does not delay a wrong one.
  http::Response Answer(const http::Request& request);     // It may wait for any server.
  void RequestStop() { stop_.request_stop(); }  // Ends the waits that callers have asked for.

 private:
  std::optional<http::Response> Screen(const http::Request& request);
  http::Response Run(const http::Request& request, const Route& route,
                     std::vector<std::string> names);

  const config::Configuration configuration_;
  const std::string node_;
  const admin::Stores::Server server_;
  net::LoginThrottle logins_;
  RateLimit changes_{50, 200};
  std::atomic<int> running_ = 0;
  std::stop_source stop_;
};

}  // namespace millrace::api
