#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace millrace::tsdb {

// VersionRecord is one version of a destination's schema. A store does not interpret its fields.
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
  // If set, picks only first checkpoints and the versions whose identity contains this text.
  std::optional<std::string> first_or_containing;
  bool with_origins = true;  // Else `identity` and `position` stay empty.
};

// HistoryStore keeps the schema histories of any number of destinations. A SchemaHistory or a
// command owns it, and any thread may call it. A write is durable when it returns. Adding never
// overwrites, so it is safe to repeat. A failure throws kUnavailable, kRefused if waiting will not
// help, or kCorrupt if the store is damaged.
class HistoryStore {
 public:
  virtual ~HistoryStore() = default;

  // Chosen at random when the store was created.
  virtual std::string Id() = 0;

  virtual void AddVersion(const std::string& destination, const VersionRecord& record) = 0;
  virtual std::optional<VersionRecord> FindVersion(const std::string& destination,
                                                   const std::string& id) = 0;
  // Visits versions in the order that they were stored, without their content. Only one page of
  // them is in memory at a time, and `visit` may use the store.
  virtual void VisitVersions(const std::string& destination, const VersionSelection& selection,
                             const std::function<void(VersionRecord&)>& visit) = 0;
  // Returns such versions all at once. With `identity`, only those that have it.
  std::vector<VersionRecord> ListVersions(const std::string& destination,
                                          const std::optional<std::string>& identity) {
    std::vector<VersionRecord> all;
    VisitVersions(destination, {identity}, [&all](auto& each) { all.push_back(std::move(each)); });
    return all;
  }
  // The version that was stored last, without its content.
  virtual std::optional<VersionRecord> LastVersion(const std::string& destination) = 0;
  // The destinations that have versions and are `name` or begin with `name#`. The one that was
  // written to last comes first.
  virtual std::vector<std::string> ListHistories(const std::string& name) = 0;

  // A checkpoint holds the whole schema of a version, so that its ancestors need no replay.
  virtual void AddCheckpoint(const std::string& destination, const std::string& id,
                             const std::string& bytes) = 0;
  virtual std::optional<std::string> FindCheckpoint(const std::string& destination,
                                                    const std::string& id) = 0;

  // Returns a new claim to prune the destination's history, which cancels any earlier claim.
  virtual std::string ClaimPruning(const std::string& destination) = 0;
  // Removes versions and their checkpoints. Does nothing and returns false if `claim` is cancelled.
  virtual bool Remove(const std::string& destination, const std::string& claim,
                      const std::vector<std::string>& ids) = 0;
  // Removes all that the store has of the destination.
  virtual void Forget(const std::string& destination) = 0;
};

}  // namespace millrace::tsdb
