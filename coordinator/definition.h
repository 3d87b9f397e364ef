#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/zk_paths.h"

namespace millrace::coordinator {

// A Definition holds the settings that decide what a destination delivers, by key, and no secrets.
// Defaults are left out, so that a release which adds a key does not change a definition.
using Definition = std::map<std::string, std::string>;

inline constexpr const char* kModeKey = "canal.serverMode";

std::string DigestOf(const Definition& definition);
std::vector<std::string> DifferingKeys(const Definition& a, const Definition& b);

struct Member {
  std::string name;  // It lasts across restarts.
  std::string address;
  // When it first joins, its files cannot take a key out. All nodes first join a new destination of
  // the admin API at once, and the order must not decide whether a mask holds.
  bool only_adds_at_first = false;
};

// DefinitionRecord is a cluster's one definition of a destination. It also has the history that
// tells a node which brings a change from a node which has missed one.
struct DefinitionRecord {
  // What a node's files held when it last joined.
  struct Node {
    std::string address;
    std::string digest;
    Definition marks;       // A digest of each value.
    uint32_t revision = 0;  // The revision that the files held; 0 if they were never current.

    bool operator==(const Node&) const = default;
  };

  uint32_t revision = 0;  // 0 before the first.
  Definition current;
  std::map<std::string, uint32_t> revisions;  // Each definition's latest revision, by digest.
  std::map<std::string, Node> nodes;          // By name.

  // Notes a node's files, and makes them current if they are a change or a rollback. Idempotent.
  void Join(const Member& member, const Definition& files);
  // Merges in a record that was started independently, as after ZooKeeper has lost this one.
  void Merge(const DefinitionRecord& other);
  // Makes `definition` a new revision, unless it is the current one.
  void Set(const Definition& definition);
  // Returns a warning if the files of the node at `address` are not the current revision.
  std::optional<std::string> Staleness(const std::string& address) const;

  bool operator==(const DefinitionRecord&) const = default;
};

// DefinitionStore keeps a DefinitionRecord in a ZooKeeper node apart from the cursors, because a
// definition alone must not look like a destination that has run. An ElectedRunner or a command
// owns it, and calls it from one thread. Any call may throw what the ZkClient throws.
class DefinitionStore {
 public:
  DefinitionStore(ZkClient& zk, ZkPaths paths) : zk_(zk), paths_(std::move(paths)) {}

  // Throws kCorrupt for a damaged node, and kRefused for one of a later format.
  DefinitionRecord Load();
  // The first call that succeeds does DefinitionRecord::Join, and stores the result. Later calls
  // read the record, and restore what ZooKeeper has lost of it. Each call sets a watch. Throws as
  // Load does, and kUnavailable while another session has the member's name.
  const DefinitionRecord& Join(const Member& member, const Definition& files);
  // Makes the next Join a first one, for files that have changed.
  void Rejoin() { joined_.reset(); }
  // Does DefinitionRecord::Set, and stores the result. It overwrites a damaged node.
  DefinitionRecord Set(const Definition& definition);

 private:
  DefinitionRecord Parse(const std::optional<Znode>& node) const;
  void RequireNameIsFree(const DefinitionRecord& record, const Member& member,
                         const Definition& files);
  bool Replace(const std::optional<Znode>& node, const DefinitionRecord& record,
               std::vector<Op> ops = {});

  ZkClient& zk_;
  const ZkPaths paths_;
  std::optional<DefinitionRecord> joined_;  // As of the last call.
};

}  // namespace millrace::coordinator
