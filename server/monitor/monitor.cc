#include "server/monitor/monitor.h"

#include "base/crypto.h"
#include "base/text.h"
#include "server/monitor/series.h"
#include "server/monitor/status_json.h"

namespace millrace::monitor {
namespace {

#include "page_parts.h"

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

// Returns "user:password", or nothing if the Authorization header has another scheme.
std::string BasicLogin(std::string_view header) {
  constexpr std::string_view kScheme = "basic ";
  if (!EqualsIgnoringCase(header.substr(0, kScheme.size()), kScheme)) return "";
  return FromBase64(Trim(header.substr(kScheme.size()))).value_or("");
}

}  // namespace

Monitor::Monitor(net::ListeningSocket socket, const config::ServerSettings& settings,
                 std::string node, coordinator::ZkClient* zk, Collector::Describe describe)
    : settings_(settings),
      node_(std::move(node)),
      zk_(zk),
      collector_(std::move(describe)),
      server_(std::move(socket), settings.http_tls,
              [this](const http::Request& request) { return Answer(request); }) {}

http::Response Monitor::Answer(const http::Request& request) {
  const std::string& path = request.path;
  const std::optional<bool> zookeeper_up =
      zk_ != nullptr ? std::optional(zk_->session().connected) : std::nullopt;
  if (path == "/healthz") return {200, "ok\n"};
  if (path == "/readyz") {
    if (stopping_) return {503, "stopping\n"};
    return zookeeper_up.value_or(true) ? http::Response{200, "ok\n"}
                                       : http::Response{503, "ZooKeeper is out of reach\n"};
  }
  // Canal serves its metrics at the root too, so only a browser is sent on to the page.
  if (path == "/" && request.accept.find("text/html") != std::string::npos)
    return {.status = 302, .headers = {{"Location", "status"}}};
  if (path == "/" || path == "/metrics")
    return http::MetricsResponse(SeriesOf(collector_.Collect(), zookeeper_up));
  if (path == "/status.css") return {200, std::string(kPageCss), "text/css; charset=utf-8"};
  if (path == "/status.js") return {200, std::string(kPageJs), "text/javascript; charset=utf-8"};
  if (path != "/status" && path != "/api/status")
    return {404, "There are /status, /api/status, /metrics, /healthz and /readyz.\n"};
  if (!Admits(request)) {
    return {.status = 401,
            .body = "This needs the login of canal.user and canal.passwd.\n",
            .headers = {{"WWW-Authenticate", R"(Basic realm="Millrace", charset="UTF-8")"}}};
  }
  if (path == "/status")
    return {200,
            std::string(kPageHtml),
            "text/html; charset=utf-8",
            {{"Content-Security-Policy", kPagePolicy}}};
  return {200, StatusJson(node_, collector_.Collect(), zk_), "application/json"};
}

bool Monitor::Admits(const http::Request& request) {
  const std::string password_hash = settings_.password_hash.Get();
  if (password_hash.empty()) return true;
  if (request.authorization.empty()) return false;
  const std::string login = BasicLogin(request.authorization);
  const size_t colon = login.find(':');
  const bool admitted = colon != std::string::npos &&
                        EqualSecrets(Sha1(Sha1(login.substr(colon + 1))), password_hash) &&
                        (settings_.user.empty() || login.substr(0, colon) == settings_.user);
  std::this_thread::sleep_for(
      logins_.Delay(request.peer, !admitted, net::LoginThrottle::Clock::now()));
  return admitted;
}

}  // namespace millrace::monitor
