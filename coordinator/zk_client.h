#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace::coordinator {

// Counted from boot, on a clock that goes on while the machine is suspended.
using Time = std::chrono::nanoseconds;

struct Znode {
  std::string data;
  int32_t version = 0;
  int64_t owner = 0;  // The session of an ephemeral node.
};

// What a client without our credentials may do with a node, unless the tree is private.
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

// ZooKeeper and the clock, as far as the election and the cursors need them. Any thread may call.
// A call that gets no answer throws kUnavailable; a commit may then have been made or not.
class ZkClient {
 public:
  virtual ~ZkClient() = default;

  // These two never block.
  virtual Time Now() const = 0;
  virtual ZkSession session() const = 0;

  virtual std::optional<Znode> Get(const std::string& path, Watch watch) = 0;
  // Sorted; none if the node is missing.
  virtual std::vector<std::string> Children(const std::string& path) = 0;
  // Makes all changes, or none: it then gives the index of the first whose node was missing, was
  // in the way or had another version.
  virtual std::optional<size_t> Commit(const std::vector<Op>& ops) = 0;
};

}  // namespace millrace::coordinator
