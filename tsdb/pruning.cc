#include "tsdb/pruning.h"

#include <map>
#include <vector>

#include "tsdb/history.h"

namespace millrace::tsdb {

// Only the versions from before the horizon are held in memory, since all others stay.
size_t Prune(HistoryStore& store, const std::string& destination, const std::string& claim,
             const std::set<std::string>& needed, int64_t horizon) {
  const VersionSelection all{.with_origins = false};
  std::map<std::string, std::string> parents;  // By id, for the versions that may be removed.
  std::set<std::string> missing = needed;
  store.VisitVersions(destination, all, [&](const VersionRecord& version) {
    missing.erase(version.id);
    if (version.stored_at < horizon) parents[version.id] = version.parent;
  });
  if (parents.empty() || !missing.empty()) return 0;

  std::multimap<std::string_view, std::string_view> children;
  for (const auto& [id, parent] : parents) children.emplace(parent, id);
  std::set<std::string_view> kept;
  const auto keep_descendants = [&](std::string_view ancestor) {
    for (std::vector pending = {ancestor}; !pending.empty();) {
      auto [child, end] = children.equal_range(pending.back());
      for (pending.pop_back(); child != end; ++child) {
        if (kept.insert(child->second).second) pending.push_back(child->second);
      }
    }
  };
  std::set<std::string> held = needed;  // These stay, with or without their descendants.
  for (const std::string& id : needed) keep_descendants(id);
  store.VisitVersions(destination, all, [&](const VersionRecord& version) {
    if (version.stored_at < horizon) return;
    keep_descendants(version.id);
    if (parents.contains(version.parent)) held.insert(version.parent);
  });
  kept.insert(held.begin(), held.end());

  std::vector<std::string> unneeded;
  for (const auto& [id, parent] : parents) {
    if (!kept.contains(id)) {
      unneeded.push_back(id);
    } else if (parents.contains(parent) && !kept.contains(parent)) {
      History::Open(store, destination, id).StoreCheckpoint();
    }
  }
  return !unneeded.empty() && store.Remove(destination, claim, unneeded) ? unneeded.size() : 0;
}

}  // namespace millrace::tsdb
