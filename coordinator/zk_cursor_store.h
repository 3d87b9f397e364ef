#pragma once

#include <map>
#include <memory>

#include "coordinator/cursor_store.h"
#include "coordinator/term.h"

namespace millrace::coordinator {

// A destination's record in ZooKeeper, with filters and cursors where Canal reads them. A cursor
// that cannot be read is reported as that consumer's damage, so that an operator can replace it.
class ZkCursorStore : public CursorStore {
 public:
  // Save needs a term, which fences it.
  ZkCursorStore(ZkClient& zk, const std::string& destination, SourceAddress source,
                std::shared_ptr<Term> term = nullptr);

  std::optional<DestinationRecord> Load() override;
  bool Save(const DestinationRecord& record) override;
  bool IsAsSaved() override { return known_ && news_at_save_ == term_->news(); }
  void Edit(const std::function<void(DestinationRecord&)>& change) override;

 private:
  using Texts = std::map<std::string, std::string>;  // By path.

  struct Snapshot {
    std::optional<int32_t> state_version;
    std::vector<int16_t> folders;
    Texts texts;
  };

  std::optional<int32_t> StateVersion();
  Snapshot Read();
  std::optional<DestinationRecord> Parse(const Snapshot& stored) const;
  uint64_t EditsIn(const Snapshot& stored) const;
  Texts Render(const DestinationRecord& record) const;
  // What turns `before` into `after`, unless the state node has changed since `stored`.
  std::vector<Op> Changes(const Snapshot& stored, const Texts& before, const Texts& after);
  // Makes them in as many writes as it takes. False if one meets a change by another.
  bool Write(std::vector<Op> changes, std::optional<int32_t>& state_version);

  ZkClient& zk_;
  const ZkPaths paths_;
  const SourceAddress source_;
  const std::shared_ptr<Term> term_;
  std::optional<Snapshot> known_;  // What the last Save left.
  uint64_t news_at_save_ = 0;
};

}  // namespace millrace::coordinator
