#include "server/monitor/monitor.h"

#include "base/crypto.h"
#include "base/text.h"
#include "server/monitor/series.h"
#include "server/monitor/status_json.h"

namespace millrace::monitor {
namespace {

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

// The console's files, by name.
constexpr auto kConsoleFiles = std::to_array<std::pair<std::string_view, std::string_view>>({
#include "console_files.inc"
});

std::optional<http::Response> ConsoleFile(std::string_view name) {
  const auto* file =
      std::ranges::find_if(kConsoleFiles, [name](const auto& each) { return each.first == name; });
  if (file == kConsoleFiles.end()) return std::nullopt;
  const char* type = name.ends_with(".js") ? "javascript" : name.ends_with(".css") ? "css" : "html";
  return http::Response{200,
                        std::string(file->second),
                        fmt::format("text/{}; charset=utf-8", type),
                        {{"Content-Security-Policy", kPagePolicy}}};
}

http::Options ServerOptions() {
  return {.methods = {"GET", "HEAD", "PUT", "PATCH", "POST", "DELETE"},
          .refuse = [](const http::Request& request, unsigned status, const std::string& text) {
            return api::Api::Serves(request) ? api::Api::Refusal(status, text)
                                             : http::Response{status, text + "\n"};
          }};
}

}  // namespace

Monitor::Monitor(net::ListeningSocket socket, const config::Configuration& configuration,
                 std::string node, const admin::Stores::Server& server,
                 Collector::Describe describe)
    : settings_(configuration.server().settings),
      node_(std::move(node)),
      zk_(server.zk),
      collector_(std::move(describe)),
      api_(configuration, node_, server),
      server_(
          std::move(socket), settings_.http_tls,
          [this](const http::Request& request) { return Answer(request); }, ServerOptions()) {}

http::Response Monitor::Answer(const http::Request& request) {
  if (api::Api::Serves(request)) return api_.Answer(request);
  if (request.method != "GET" && request.method != "HEAD")
    return {.status = 405,
            .body = "Only GET and HEAD are served.\n",
            .headers = {{"Allow", "GET, HEAD"}}};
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
  if (constexpr std::string_view kFolder = "/console/";
      path.starts_with(kFolder) && !path.ends_with(".html")) {
    if (std::optional<http::Response> file = ConsoleFile(path.substr(kFolder.size())))
      return *std::move(file);
  }
  if (path != "/status" && path != "/api/status")
    return {404, "There are /status, /api/status, /api/v1, /metrics, /healthz and /readyz.\n"};
  if (!Admits(request)) {
    return {.status = 401,
            .body = "This needs the login of canal.user and canal.passwd.\n",
            .headers = {{"WWW-Authenticate", R"(Basic realm="Millrace", charset="UTF-8")"}}};
  }
  if (path == "/status") return ConsoleFile("index.html").value();
  return {200, StatusJson(node_, collector_.Collect(), zk_, api_.is_on()), "application/json"};
}

bool Monitor::Admits(const http::Request& request) {
  const std::string password_hash = settings_.password_hash.Get();
  if (password_hash.empty()) return true;
  if (request.authorization.empty()) return false;
  const auto login = request.login();
  const bool admitted = api_.HasAdminLogin(request) ||
                        (login && EqualSecrets(Sha1(Sha1(login->second)), password_hash) &&
                         (settings_.user.empty() || login->first == settings_.user));
  std::this_thread::sleep_for(
      logins_.Delay(request.peer, !admitted, net::LoginThrottle::Clock::now()));
  return admitted;
}

}  // namespace millrace::monitor
