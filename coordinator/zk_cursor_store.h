#pragma once

#include <map>
#include <memory>

#include "coordinator/cursor_store.h"
#include "coordinator/term.h"

namespace millrace::coordinator {

// ZkCursorStore is the CursorStore of a cluster. It keeps filters and cursors where Canal reads
// them in ZooKeeper. CursorStore gives the rules for threads and errors, except that an unreadable
// cursor only sets ConsumerRecord::damage, so that an operator can replace it.
class ZkCursorStore : public CursorStore {
 public:
  // Save needs `term`, which fences its writes. `zk` must outlive the store.
  ZkCursorStore(ZkClient& zk, const std::string& destination, SourceAddress source,
                std::shared_ptr<Term> term = nullptr);

  std::optional<DestinationRecord> Load() override;
  bool Save(const DestinationRecord& record) override;
  bool IsAsSaved() override { return known_ && watch_events_at_save_ == term_->watch_events(); }
  void Edit(const std::function<void(DestinationRecord&)>& change) override;

 private:
  using Texts = std::map<std::string, std::string>;  // By path.

  struct StoredNodes {
    std::optional<int32_t> state_version;
    std::vector<int16_t> folders;
    Texts texts;
  };

  std::optional<int32_t> StateVersion();
  StoredNodes Read();
  std::optional<DestinationRecord> Parse(const StoredNodes& stored) const;
  uint64_t EditsIn(const StoredNodes& stored) const;
  Texts Render(const DestinationRecord& record) const;
  // The ops that turn `before` into `after`. They fail if the state has changed since `stored`.
  std::vector<Op> Changes(const StoredNodes& stored, const Texts& before, const Texts& after);
  // Commits in as many writes as it takes. Returns false if one conflicts with another writer.
  bool Write(std::vector<Op> changes, std::optional<int32_t>& state_version);

  ZkClient& zk_;
  const ZkPaths paths_;
  const SourceAddress source_;
  const std::shared_ptr<Term> term_;
  std::optional<StoredNodes> known_;  // What the last Save left.
  uint64_t watch_events_at_save_ = 0;
};

}  // namespace millrace::coordinator
