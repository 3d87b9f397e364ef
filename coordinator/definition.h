#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/zk_paths.h"

namespace millrace::coordinator {

// The settings that decide what a destination delivers, by key. Defaults are left out, so that a
// release which adds a key does not change a definition. It holds no secrets.
using Definition = std::map<std::string, std::string>;

inline constexpr const char* kModeKey = "canal.serverMode";

std::string DigestOf(const Definition& definition);
std::vector<std::string> DifferingKeys(const Definition& a, const Definition& b);

struct Member {
  std::string name;  // It lasts across restarts.
  std::string address;
};

// A cluster's one definition of a destination, with all that is needed to tell a node that brings a
// change from one that has missed it.
struct DefinitionRecord {
  // What a node's files held when it last joined.
  struct Node {
    std::string address;
    std::string digest;
    Definition marks;       // A digest of each value.
    uint32_t revision = 0;  // Its number then; 0 if the cluster had never had it.

    bool operator==(const Node&) const = default;
  };

  uint32_t revision = 0;  // 0 before the first.
  Definition current;
  std::map<std::string, uint32_t> revisions;  // The latest number of each, by digest.
  std::map<std::string, Node> nodes;          // By name.

  // Notes a node's files, and makes them current if they are a change or a rollback. It is safe to
  // repeat.
  void Join(const Member& member, const Definition& files);
  // Takes in a record that was begun without knowledge of this one.
  void Merge(const DefinitionRecord& other);
  // Makes `definition` a new revision, unless it is the current one.
  void Set(const Definition& definition);
  // A sentence if the files of the node at that address are not the current revision.
  std::optional<std::string> Staleness(const std::string& address) const;

  bool operator==(const DefinitionRecord&) const = default;
};

// Keeps a DefinitionRecord in a ZooKeeper node of its own, apart from the cursors: a definition
// alone must not look like a destination that has run. For one thread.
class DefinitionStore {
 public:
  DefinitionStore(ZkClient& zk, ZkPaths paths) : zk_(zk), paths_(std::move(paths)) {}

  // Throws kCorrupt for a damaged node, and kRefused for one of a later format.
  DefinitionRecord Load();
  // The first call that succeeds is DefinitionRecord::Join, stored. Later ones read the record, and
  // restore what ZooKeeper has lost of it. Each sets a watch. Throws as Load does, and kUnavailable
  // while another session has the member's name.
  const DefinitionRecord& Join(const Member& member, const Definition& files);
  // DefinitionRecord::Set, stored. It writes over a damaged node.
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
