#include "server/api/api.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "base/crypto.h"
#include "base/event_log.h"
#include "base/text.h"
#include "coordinator/record_json.h"
#include "server/api/routes.h"
#include "server/config/locations.h"
#include "server/format/text_encoder.h"

namespace millrace::api {
namespace {

constexpr std::string_view kRoot = "/api/v1";
constexpr int kMostRunning = 32;
constexpr const char* kJsonType = "application/json";

// A browser adds a login that it knows to a request from any site, but also says which site that
// is.
bool IsCrossSite(const http::Request& request) {
  if (const std::string site = request.field("sec-fetch-site"); !site.empty())
    return site != "same-origin" && site != "none";
  const std::string origin = request.field("origin");
  const std::string host = request.field("host");
  return !origin.empty() && !EqualsIgnoringCase(origin, "http://" + host) &&
         !EqualsIgnoringCase(origin, "https://" + host);
}

// What stands for the route's placeholders, if the path is the route's.
std::optional<std::vector<std::string>> Match(const Route& route,
                                              const std::vector<std::string_view>& parts) {
  const std::vector<std::string_view> wanted = SplitList(route.path, '/');
  if (wanted.size() != parts.size()) return std::nullopt;
  std::vector<std::string> names;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (wanted[i].starts_with('{')) {
      names.push_back(config::PercentDecode(parts[i]));
    } else if (wanted[i] != parts[i]) {
      return std::nullopt;
    }
  }
  return names;
}

Json ParseQuery(std::string query) {
  std::ranges::replace(query, '+', ' ');
  Json members = Json::object();
  for (const std::string_view item : SplitList(query, '&')) {
    const size_t equals = std::min(item.find('='), item.size());
    members[config::PercentDecode(item.substr(0, equals))] =
        config::PercentDecode(item.substr(std::min(equals + 1, item.size())));
  }
  return members;
}

// The parser's own message quotes the body, which may hold a secret.
Json ParseBody(const std::string& body) try {
  constexpr int kMostDepth = 8;
  if (Trim(body).empty()) return Json::object();
  Json members = Json::parse(body, [&](int depth, Json::parse_event_t, const Json&) {
    if (depth > kMostDepth)
      Fail(ErrorKind::kInvalid, "the body nests more than {} deep", kMostDepth);
    return true;
  });
  if (!members.is_object()) Fail(ErrorKind::kInvalid, "the body must be a JSON object");
  return members;
} catch (const Json::parse_error& error) {
  Fail(ErrorKind::kInvalid,
       "the body is not JSON in UTF-8, from byte {} on; a backslash is written twice there",
       error.byte);
} catch (const Json::exception&) {
  Fail(ErrorKind::kInvalid, "the body has a number that is too large");
}

// A dryRun that was misspelt or misplaced must not be passed over.
Json MembersOf(const http::Request& request, const Route& route, bool is_from_query) {
  Json members = is_from_query ? ParseQuery(request.query) : ParseBody(request.body);
  const Json misplaced = is_from_query ? ParseBody(request.body) : ParseQuery(request.query);
  if (!misplaced.empty()) {
    const std::string name = misplaced.begin().key();
    throw config::BadKey(name, fmt::format("{}: this operation takes nothing in the {}", name,
                                           is_from_query ? "body" : "query"));
  }
  const std::vector<std::string_view> known = SplitList(route.members, ' ');
  for (const auto& [name, value] : members.items()) {
    if (std::ranges::count(known, name) > 0) continue;
    throw config::BadKey(name, fmt::format("{} is unknown here; this operation takes: {}", name,
                                           known.empty() ? "nothing" : route.members));
  }
  return members;
}

http::Response RefusalOf(const std::exception& failure) {
  if (const auto* bad = dynamic_cast<const config::BadKey*>(&failure))
    return Api::Refusal(400, bad->what(), bad->key());
  if (dynamic_cast<const admin::NotFound*>(&failure) != nullptr)
    return Api::Refusal(404, failure.what());
  if (dynamic_cast<const Error*>(&failure) == nullptr) return Api::Refusal(500, failure.what());
  const ErrorKind kind = KindOf(failure);
  const bool may_heal = kind == ErrorKind::kUnavailable || kind == ErrorKind::kCancelled;
  return Api::Refusal(kind == ErrorKind::kInvalid ? 400 : may_heal ? 503 : 409, failure.what());
}

http::Response TooMany(const std::string& text) {
  http::Response response = Api::Refusal(429, text);
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

bool Api::Serves(const http::Request& request) {
  return request.path.starts_with(kRoot) &&
         (request.path.size() == kRoot.size() || request.path[kRoot.size()] == '/');
}

http::Response Api::Refusal(unsigned status, const std::string& text, const std::string& key) {
  Json body = {{"error", text}};
  if (!key.empty()) body["key"] = key;
  return {status, coordinator::JsonText(body) + "\n", kJsonType};
}

bool Api::HasAdminLogin(const http::Request& request) const {
  const auto login = request.login();
  return is_on() && login && login->first == "admin" &&
         EqualSecrets(Sha1(Sha1(login->second)),
                      configuration_.server().settings.admin_password_hash.Get());
}

std::optional<http::Response> Api::Screen(const http::Request& request) {
  if (!is_on()) return Refusal(403, "the admin API is off; set millrace.admin.passwordFile");
  if (IsCrossSite(request))
    return Refusal(403, "a page of another site may not call the admin API");
  const bool is_admin = HasAdminLogin(request);
  if (!request.authorization.empty())
    std::this_thread::sleep_for(
        logins_.Delay(request.peer, !is_admin, net::LoginThrottle::Clock::now()));
  if (!is_admin) {
    http::Response response =
        Refusal(401, "log in as admin, with the password of millrace.admin.passwordFile");
    response.headers.emplace_back("WWW-Authenticate",
                                  R"(Basic realm="Millrace admin", charset="UTF-8")");
    return response;
  }
  // No form can send this type, and a script of another site would first have to ask.
  const std::string type = request.field("content-type");
  if ((request.method == "POST" || !request.body.empty()) &&
      !EqualsIgnoringCase(Trim(type.substr(0, type.find(';'))), kJsonType))
    return Refusal(415, "send the header Content-Type: application/json");
  return std::nullopt;
}

http::Response Api::Answer(const http::Request& request) try {
  if (std::optional<http::Response> refusal = Screen(request)) return *std::move(refusal);
  const std::vector<std::string_view> parts =
      SplitList(std::string_view(request.path).substr(kRoot.size()), '/');
  std::vector<std::string> methods;
  for (const Route& route : AllRoutes()) {
    // An empty name, as from a script's unset variable, must not make the path that of its parent.
    auto names = request.path.ends_with('/') || request.path.find("//") != std::string::npos
                     ? std::nullopt
                     : Match(route, parts);
    if (!names) continue;
    if (route.method == (request.method == "HEAD" ? "GET" : request.method))
      return Run(request, route, *std::move(names));
    methods.emplace_back(route.method);
  }
  if (methods.empty()) return Refusal(404, "there is no such path; see /api/v1/openapi.json");
  http::Response response = Refusal(405, "this path takes " + Join(methods, ", "));
  response.headers.emplace_back("Allow", Join(methods, ", "));
  return response;
} catch (const std::exception& failure) {
  return RefusalOf(failure);
}

http::Response Api::Run(const http::Request& request, const Route& route,
                        std::vector<std::string> names) {
  const int others = running_++;
  const std::shared_ptr<void> leave(nullptr, [this](void*) { --running_; });
  if (others >= kMostRunning)
    return TooMany(fmt::format("{} calls are under way, which is the limit", kMostRunning));
  if (!route.only_reads && !changes_.Admits(RateLimit::Clock::now()))
    return TooMany("over 50 changes a second are refused");
  const bool is_from_query = route.method == "GET" || route.method == "DELETE";
  admin::Stores stores(configuration_, server_);
  Call call{stores,           std::move(names),           MembersOf(request, route, is_from_query),
            is_from_query,    "admin at " + request.peer, node_,
            stop_.get_token()};
  const bool changes = !route.only_reads && !call.Flag("dryRun");
  const std::string what =
      format::Printable(fmt::format("{}: {} {}", call.author, request.method, request.path));
  Json body;
  try {
    body = route.operation(call);
  } catch (const std::exception& failure) {
    if (changes) spdlog::warn("{} has failed: {}", what, format::Printable(failure.what()));
    throw;
  }
  if (changes) {
    const std::string text =
        call.detail.empty() ? what : what + ": " + format::Printable(call.detail);
    spdlog::info("{}", text);
    if (route.path.starts_with("/destinations")) {
      EventLog::OfProcess().Add({call.destination(), "admin", text});
      stores.NoteChange(call.destination());
    }
  }
  return {call.status, coordinator::JsonText(body) + "\n", kJsonType};
}

}  // namespace millrace::api
