#include "tsdb/pruning.h"

#include <map>
#include <vector>

#include "tsdb/history.h"

namespace millrace::tsdb {

size_t Prune(HistoryStore& store, const std::string& destination, const std::string& claim,
             const std::set<std::string>& needed, int64_t horizon) {
  const std::vector<VersionRecord> versions = store.ListVersions(destination, std::nullopt);
  std::map<std::string, std::string> parents;
  std::multimap<std::string, std::string> children;
  std::vector<std::string> pending(needed.begin(), needed.end());
  for (const VersionRecord& version : versions) {
    parents[version.id] = version.parent;
    children.emplace(version.parent, version.id);
    if (version.stored_at >= horizon) pending.push_back(version.id);
  }
  std::set<std::string> kept;
  while (!pending.empty()) {
    const std::string id = std::move(pending.back());
    pending.pop_back();
    if (!parents.contains(id)) return 0;
    if (!kept.insert(id).second) continue;
    for (auto [child, end] = children.equal_range(id); child != end; ++child) {
      pending.push_back(child->second);
    }
  }
  for (const VersionRecord& version : versions) {
    if (version.stored_at >= horizon && parents.contains(version.parent))
      kept.insert(version.parent);
  }

  std::vector<std::string> unneeded;
  for (const VersionRecord& version : versions) {
    if (!kept.contains(version.id)) {
      unneeded.push_back(version.id);
    } else if (parents.contains(version.parent) && !kept.contains(version.parent)) {
      History::Open(store, destination, version.id).StoreCheckpoint();
    }
  }
  return !unneeded.empty() && store.Remove(destination, claim, unneeded) ? unneeded.size() : 0;
}

}  // namespace millrace::tsdb
