#include "server/admin/canal_admin_client.h"

#include <curl/curl.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/owned.h"
#include "base/text.h"

namespace millrace::admin {
namespace {

constexpr int kCanalAdminSuccess = 20000;
constexpr int kInstancesPerPage = 50;
constexpr size_t kMaxAnswerBytes = size_t{16} << 20;

size_t CollectAnswer(char* bytes, size_t /*one*/, size_t count, void* target) {
  auto& answer = *static_cast<std::string*>(target);
  if (answer.size() + count > kMaxAnswerBytes) return 0;
  answer.append(bytes, count);
  return count;
}

// canal-admin writes null for a column that was never set.
std::string TextOrEmpty(const nlohmann::json& object, const char* member) {
  const auto found = object.find(member);
  return found == object.end() || found->is_null() ? "" : found->get<std::string>();
}

// The library's own messages quote the JSON, which holds passwords.
template <typename Read>
auto ReadAnswer(const Read& read) {
  try {
    return read();
  } catch (const nlohmann::json::exception&) {
    Fail(ErrorKind::kInvalid,
         "the answer is not one of canal-admin 1.1.8; give the URL of its web page, usually on "
         "port 8089");
  }
}

// A URL from the browser's address bar ends in the page's own route.
std::string ToApiUrl(std::string url) {
  url.resize(std::min(url.size(), url.find_first_of("#?")));
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  if (!url.starts_with("http://") && !url.starts_with("https://"))
    Fail(ErrorKind::kInvalid, "canal-admin's URL must start with http:// or https://");
  if (url.find('@') != std::string::npos)
    Fail(ErrorKind::kInvalid, "give the login with --user and --password-file, and not in the URL");
  return url + (url.ends_with('/') ? "api/v1" : "/api/v1");
}

}  // namespace

std::string CanalGroup::Handle() const {
  return fmt::format("{}:{}", is_cluster ? "cluster" : "server", id);
}

CanalAdminClient::CanalAdminClient(const CanalAdminLogin& login)
    : url_(ToApiUrl(login.url)), ca_file_(login.ca_file) {
  const std::string body =
      nlohmann::json{{"username", login.user}, {"password", login.password}}.dump(
          -1, ' ', false, nlohmann::json::error_handler_t::replace);
  token_ = ReadAnswer([&] { return Call("/user/login", body).at("token").get<std::string>(); });
  if (token_.find_first_of("\r\n") != std::string::npos)
    Fail(ErrorKind::kInvalid, "canal-admin's token cannot be sent in a header");
}

std::vector<CanalGroup> CanalAdminClient::Groups() const {
  return ReadAnswer([&] {
    std::vector<CanalGroup> groups;
    for (const nlohmann::json& section : Call("/canal/clustersAndServers")) {
      for (const nlohmann::json& option : section.at("options")) {
        const std::string handle = option.at("value").get<std::string>();
        groups.push_back({.is_cluster = handle.starts_with("cluster:"),
                          .id = NumberOrZero<int64_t>(handle.substr(handle.find(':') + 1)),
                          .name = TextOrEmpty(option, "label")});
      }
    }
    return groups;
  });
}

std::string CanalAdminClient::ServerText(const CanalGroup& group) const {
  const std::string path = fmt::format("/canal/config/{}/{}", group.is_cluster ? group.id : 0,
                                       group.is_cluster ? 0 : group.id);
  return ReadAnswer([&] { return TextOrEmpty(Call(path), "content"); });
}

// The list has neither the texts nor the stored status. Its `runningStatus` only says whether a
// server answers for the instance now, and Canal is usually stopped during an import.
std::vector<CanalInstance> CanalAdminClient::Instances(const CanalGroup& group) const {
  return ReadAnswer([&] {
    std::set<int64_t> ids;
    for (size_t page = 1;; ++page) {
      const nlohmann::json list =
          Call(fmt::format("/canal/instances?clusterServerId={}&page={}&size={}", group.Handle(),
                           page, kInstancesPerPage));
      const size_t known = ids.size();
      for (const nlohmann::json& item : list.at("items")) ids.insert(item.at("id").get<int64_t>());
      if (ids.size() >= list.at("count").get<size_t>()) break;
      if (ids.size() == known)
        Fail(ErrorKind::kUnavailable,
             "canal-admin lists fewer instances than it counts; try again");
    }
    std::vector<CanalInstance> instances;
    for (const int64_t id : ids) {
      const nlohmann::json instance = Call(fmt::format("/canal/instance/{}", id));
      if (instance.is_null()) continue;  // It has just been deleted.
      instances.push_back({.name = instance.at("name").get<std::string>(),
                           .text = TextOrEmpty(instance, "content"),
                           .is_started = TextOrEmpty(instance, "status") == "1"});
    }
    return instances;
  });
}

// A refusal has the HTTP status 200 too.
nlohmann::json CanalAdminClient::Call(const std::string& path, const std::string& body) const {
  nlohmann::json answer = nlohmann::json::parse(Fetch(path, body));
  if (const int code = answer.at("code").get<int>(); code != kCanalAdminSuccess) {
    Fail(ErrorKind::kRefused, "canal-admin refuses {}: {} (code {})",
         token_.empty() ? "the login" : path, TextOrEmpty(answer, "message"), code);
  }
  return std::move(answer["data"]);
}

// It follows no redirect and uses no proxy, so that the login reaches only the server that is
// named.
std::string CanalAdminClient::Fetch(const std::string& path, const std::string& body) const {
  const std::string header =
      token_.empty() ? "Content-Type: application/json" : "X-Token: " + token_;
  const auto headers = Own<curl_slist_free_all>(curl_slist_append(nullptr, header.c_str()));
  const auto handle = Own<curl_easy_cleanup>(curl_easy_init());
  const auto set = [&handle](CURLoption option, auto value) {
    if (const CURLcode code = curl_easy_setopt(handle.get(), option, value); code != CURLE_OK)
      Fail(ErrorKind::kInvalid, "cannot ask canal-admin: {}", curl_easy_strerror(code));
  };
  std::string answer;
  set(CURLOPT_URL, (url_ + path).c_str());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  // For a list, canal-admin asks its servers about each instance, and they may be down.
  set(CURLOPT_TIMEOUT, 180L);
  set(CURLOPT_WRITEFUNCTION, &CollectAnswer);
  set(CURLOPT_WRITEDATA, &answer);
  if (!body.empty()) set(CURLOPT_POSTFIELDS, body.c_str());
  if (!ca_file_.empty()) {
    set(CURLOPT_CAINFO, ca_file_.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK) {
    Fail(code == CURLE_URL_MALFORMAT ? ErrorKind::kInvalid : ErrorKind::kUnavailable,
         "cannot read from canal-admin at {}: {}", url_, curl_easy_strerror(code));
  }
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) {
    Fail(status >= 500 ? ErrorKind::kUnavailable : ErrorKind::kInvalid,
         "{}{} gives the HTTP status {}; give the URL of canal-admin's web page", url_, path,
         status);
  }
  return answer;
}

}  // namespace millrace::admin
