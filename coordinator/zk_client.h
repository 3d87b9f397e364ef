#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace::coordinator {

// Time is counted from boot, on a clock that goes on while the machine is suspended.
using Time = std::chrono::nanoseconds;

struct Znode {
  std::string data;
  int32_t version = 0;
  int64_t owner = 0;  // The session of an ephemeral node.
};

// What a client without our credentials may do with a node, unless Ensemble::is_private is set.
enum class Others { kRead, kAddChildren, kAddAndDeleteChildren };

struct Op {
  enum class Kind { kCheck, kCreate, kCreateEphemeral, kSet, kDelete };
  static constexpr int32_t kAnyVersion = -1;

  Kind kind;
  std::string path;
  std::string data;
  int32_t version = kAnyVersion;
  Others others = Others::kRead;
};

struct ZkSession {
  int64_t id = 0;  // 0 while there is none.
  bool connected = false;
  std::chrono::milliseconds timeout{0};  // As negotiated.
};

enum class Watch { kNo, kYes };

// ZkClient is what the election and the stores need of ZooKeeper and the clock, so that tests can
// replace both. It must outlive its users, and any thread may call it. A call that gets no answer
// throws kUnavailable, and a commit may then have been made or not.
class ZkClient {
 public:
  virtual ~ZkClient() = default;

  // These two never block.
  virtual Time Now() const = 0;
  virtual ZkSession session() const = 0;

  virtual std::optional<Znode> Get(const std::string& path, Watch watch) = 0;
  // Sorted; none if the node is missing.
  virtual std::vector<std::string> Children(const std::string& path) = 0;
  // Makes all changes and returns nothing, or makes none and returns the index of the first that
  // failed, because its node was missing, was in the way or had another version.
  virtual std::optional<size_t> Commit(const std::vector<Op>& ops) = 0;
};

}  // namespace millrace::coordinator
