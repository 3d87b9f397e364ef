#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace millrace::admin {

struct CanalAdminLogin {
  std::string url;  // [http[s]://]host:port[/path]
  std::string user;
  std::string password;
  std::filesystem::path ca_file;  // PEM. Empty means the system's.
};

// CanalGroup is what canal-admin assigns instances to: a cluster, or a server that is in none.
struct CanalGroup {
  bool is_cluster = false;
  int64_t id = 0;
  std::string name;  // Two groups may have the same.

  std::string Handle() const;  // "cluster:ID" or "server:ID".
};

struct CanalInstance {
  std::string name;
  std::string text;  // Its instance.properties.
  bool is_started = false;
};

// CanalAdminClient reads from the HTTP API of canal-admin 1.1.8, and changes nothing there. Its
// owner calls it from one thread. It throws kUnavailable if the server is out of reach, kRefused if
// that turns a request down, and kInvalid for a bad URL or an answer that is not canal-admin's.
class CanalAdminClient {
 public:
  explicit CanalAdminClient(const CanalAdminLogin& login);  // Logs in.

  std::vector<CanalGroup> Groups() const;
  std::string ServerText(const CanalGroup& group) const;  // Empty if it has none.
  std::vector<CanalInstance> Instances(const CanalGroup& group) const;

 private:
  // Returns the answer's `data`. It is a POST if there is a body.
  nlohmann::json Call(const std::string& path, const std::string& body = "") const;
  std::string Fetch(const std::string& path, const std::string& body) const;

  std::string url_;
  std::filesystem::path ca_file_;
  std::string token_;
};

}  // namespace millrace::admin
