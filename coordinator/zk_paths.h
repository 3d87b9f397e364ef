#pragma once

#include <string>

#include "coordinator/zk_client.h"

namespace millrace::coordinator {

inline constexpr const char* kServersPath = "/otter/canal/cluster";
inline constexpr const char* kDestinationsPath = "/otter/canal/destinations";

// Its one child lists the destinations of the admin API.
inline constexpr const char* kManagedFolder = "/otter/canal/millrace";

// A candidate's node starts with this, which tells it from that of a node that runs no outputs.
inline constexpr const char* kNewCandidate = R"({"outputs":true})";

// ZkPaths names one destination's nodes: Canal's, and ours in a folder that Canal ignores. It is an
// immutable value. The functions here that take a ZkClient throw what it throws.
class ZkPaths {
 public:
  explicit ZkPaths(const std::string& destination)
      : root_(std::string(kDestinationsPath) + "/" + destination) {}

  const std::string& root() const { return root_; }
  std::string running() const { return root_ + "/running"; }
  std::string candidates() const { return root_ + "/cluster"; }
  std::string candidate(const std::string& address) const { return candidates() + "/" + address; }
  std::string consumer(int16_t id) const { return root_ + "/" + std::to_string(id); }
  std::string cursor(int16_t id) const { return consumer(id) + "/cursor"; }
  std::string filter(int16_t id) const { return consumer(id) + "/filter"; }

  std::string ours() const { return root_ + "/millrace"; }
  std::string epoch() const { return ours() + "/epoch"; }  // Its version counts the terms.
  // Ephemeral, with the leader's status. Operators may delete `running` by hand; this node then
  // keeps a second leader out until the first has stopped.
  std::string leader() const { return ours() + "/leader"; }
  // Ephemeral. If all nodes were deleted, term numbers repeat, and this tells such terms apart.
  std::string leader_session(int64_t session) const {
    return ours() + "/session-" + std::to_string(session);
  }
  std::string state() const { return ours() + "/state"; }  // The record without its cursors.
  // These three are not in `state`, because a leader of the first release would drop them from it.
  std::string definition() const { return ours() + "/definition"; }
  std::string installation() const { return ours() + "/installation"; }
  std::string outputs() const { return ours() + "/outputs"; }
  std::string managed() const { return ours() + "/managed"; }  // The admin API's definition.
  std::string handover() const { return ours() + "/handover"; }
  std::string question() const { return ours() + "/question"; }

  // Creates the persistent nodes that the election needs.
  void Create(ZkClient& zk) const;

 private:
  std::string root_;
};

// Creates a persistent node and its ancestors, as far as they are missing.
void CreatePath(ZkClient& zk, const std::string& path, Others others = Others::kRead);

// Creates an ephemeral node. False while another session has it.
bool Register(ZkClient& zk, const std::string& path, const std::string& data = "");

// Deletes all nodes below `path`, but those on the way to `kept`, and then that of `path` if it
// can.
void DeleteTree(ZkClient& zk, const std::string& path, const std::string& kept = "");

// Running is the content of the `running` node, which names the leader.
struct Running {
  std::string address;
  bool active = true;     // False asks the leader to hand over.
  std::string successor;  // To whom; empty for any.

  // People edit it, so text that cannot be read counts as active, with no address.
  static Running Parse(const std::string& text);
  std::string ToText() const;
};

}  // namespace millrace::coordinator
