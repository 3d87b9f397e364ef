#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// A Revision is one version of a destination that belongs to the admin API.
struct Revision {
  uint32_t number = 0;
  int64_t time = 0;
  std::string author;
  std::string comment;
  std::map<std::string, std::string> properties;  // With references to secrets, never secrets.

  bool operator==(const Revision&) const = default;
};

// ManagedDefinition is all that the admin API stores to define a destination.
struct ManagedDefinition {
  std::vector<Revision> revisions;  // The oldest first. A stored definition has at least one.
  bool is_on_hold = false;          // It was paused before its first start, so no node runs it.
  bool is_being_removed = false;    // No node runs it, and it takes no edit.

  const Revision& current() const { return revisions.back(); }
  bool should_run() const { return !is_on_hold && !is_being_removed; }
  // Numbers `revision` and makes it current. The oldest ones go if there are over 100, or if they
  // would no longer fit into a ZooKeeper node.
  void Add(Revision revision);

  bool operator==(const ManagedDefinition&) const = default;
};

// ManagedStore keeps the definitions of the admin API's destinations. The Registry or a request
// owns it, and calls it from one thread. Any number of stores may work on the same data. A call
// throws kUnavailable if the disk or ZooKeeper fails, and kCorrupt for a damaged definition.
class ManagedStore {
 public:
  using Change = std::function<void(std::optional<ManagedDefinition>&)>;
  using Versions = std::map<std::string, std::string>;

  virtual ~ManagedStore() = default;

  // For each name, a text that differs whenever its definition does. It gives nothing if the store
  // has never been written to, or has lost its data.
  virtual std::optional<Versions> List() = 0;
  virtual std::optional<ManagedDefinition> Load(const std::string& name) = 0;
  // Creates, changes or deletes a definition, atomically. `change` may be called more than once.
  virtual void Edit(const std::string& name, const Change& change) = 0;
};

// FileManagedStore is the ManagedStore of a single node: a folder with a file for each definition.
class FileManagedStore : public ManagedStore {
 public:
  explicit FileManagedStore(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<Versions> List() override;
  std::optional<ManagedDefinition> Load(const std::string& name) override;
  void Edit(const std::string& name, const Change& change) override;

  // For a single node that joins a cluster: adds the definitions that `store` lacks, and renames
  // each file to *.adopted.
  void MoveInto(ManagedStore& store);

 private:
  std::filesystem::path PathOf(const std::string& name) const { return folder_ / (name + ".json"); }

  const std::filesystem::path folder_;
  std::optional<std::filesystem::file_time_type> listed_time_;  // The folder's, as of `listed_`.
  Versions listed_;
};

// ZkManagedStore is the ManagedStore of a cluster. List sets a watch below kManagedFolder.
class ZkManagedStore : public ManagedStore {
 public:
  explicit ZkManagedStore(ZkClient& zk) : zk_(zk) {}  // `zk` must outlive it.

  std::optional<Versions> List() override;
  std::optional<ManagedDefinition> Load(const std::string& name) override;
  void Edit(const std::string& name, const Change& change) override;

 private:
  ZkClient& zk_;
};

}  // namespace millrace::coordinator
