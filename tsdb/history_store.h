#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace millrace::tsdb {

// One version of a destination's schema. A store does not look into any of the fields.
struct VersionRecord {
  std::string id;
  std::string parent;     // Empty for a first checkpoint.
  std::string content;    // Bytes: the schema of a first checkpoint, else the change.
  std::string identity;   // Origin::identity.
  std::string position;   // Origin::after, as JSON.
  int64_t stored_at = 0;  // Seconds since the epoch.

  bool operator==(const VersionRecord&) const = default;
};

// Which of a destination's versions to go through; by default all.
struct VersionSelection {
  std::optional<std::string> identity;
  // If set, only first checkpoints and the versions whose identity has this in it.
  std::optional<std::string> first_or_containing;
  bool with_origins = true;  // Else `identity` and `position` stay empty.
};

// Keeps the schema histories of any number of destinations. Safe to call from any thread.
// A write is durable when it returns, and leaves alone what is already stored under its key, so
// it is safe to repeat. A failure throws kUnavailable, kRefused if waiting will not help, or
// kCorrupt if the store is damaged.
class HistoryStore {
 public:
  virtual ~HistoryStore() = default;

  // Chosen at random when the store was created.
  virtual std::string Id() = 0;

  virtual void AddVersion(const std::string& destination, const VersionRecord& record) = 0;
  virtual std::optional<VersionRecord> FindVersion(const std::string& destination,
                                                   const std::string& id) = 0;
  // In the order they were stored, without their content. It holds only a page of them at a time,
  // and `visit` may use the store.
  virtual void VisitVersions(const std::string& destination, const VersionSelection& selection,
                             const std::function<void(VersionRecord&)>& visit) = 0;
  // The same, all at once. With `identity`, only those that have it.
  std::vector<VersionRecord> ListVersions(const std::string& destination,
                                          const std::optional<std::string>& identity) {
    std::vector<VersionRecord> all;
    VisitVersions(destination, {identity}, [&all](auto& each) { all.push_back(std::move(each)); });
    return all;
  }
  // The one that was stored last, without its content.
  virtual std::optional<VersionRecord> LastVersion(const std::string& destination) = 0;
  // The destinations that have versions and are `name` or begin with `name#`. The one that was
  // written to last comes first.
  virtual std::vector<std::string> ListHistories(const std::string& name) = 0;

  // A checkpoint holds the whole schema of a version, and only saves replaying its ancestors.
  virtual void AddCheckpoint(const std::string& destination, const std::string& id,
                             const std::string& bytes) = 0;
  virtual std::optional<std::string> FindCheckpoint(const std::string& destination,
                                                    const std::string& id) = 0;

  // Gives the right to prune, and takes it from whoever had it.
  virtual std::string ClaimPruning(const std::string& destination) = 0;
  // Removes versions with their checkpoints; or nothing, with false, if the claim was taken over.
  virtual bool Remove(const std::string& destination, const std::string& claim,
                      const std::vector<std::string>& ids) = 0;
};

}  // namespace millrace::tsdb
