#pragma once

#include "coordinator/zk_cursor_store.h"
#include "tests/unit/coordinator/invariant_checker.h"
#include "tests/unit/coordinator/records.h"

namespace millrace::coordinator {

// SimulatedService uses a store as a destination does during one term. Offsets stand in for
// streams.
class SimulatedService {
 public:
  SimulatedService(ZkClient& zk, const std::string& destination, std::shared_ptr<Term> term,
                   InvariantChecker& checker)
      : term_(std::move(term)), store_(zk, destination, {}, term_), checker_(checker) {}

  const Term& term() const { return *term_; }
  uint64_t edits() const { return saved_.edits; }

  // Delivers if the lease allows, and flushes. With `subscribes`, the second client subscribes or
  // changes its filter. Returns whether what it delivered was stored. Throws what the store throws.
  bool Work(bool subscribes) {
    if (!started_ && !Start()) return false;
    const bool delivers = term_->gate() == Gate::kOpen;
    if (delivers) {
      checker_.OnBatch(*term_, saved_.series);
      for (auto& [id, offset] : acknowledged_) ++offset;
    }
    while (!TrySave(delivers && subscribes)) TakeEdits();
    return delivers;
  }

 private:
  bool Start() {
    saved_ = store_.Load().value_or(DestinationRecord());
    saved_.RequireIntact();
    ++saved_.series;
    saved_.consumers.try_emplace(InvariantChecker::kClients[0],
                                 ConsumerRecord{.cursor = CursorAt(100)});
    started_ = store_.Save(saved_);
    if (started_) StartStreams();
    return started_;
  }

  void StartStreams() {
    for (const auto& [id, consumer] : saved_.consumers) {
      if (consumer.cursor) acknowledged_.try_emplace(id, consumer.cursor->position.offset);
    }
  }

  bool TrySave(bool subscribes) {
    DestinationRecord next = saved_;
    for (const auto& [id, offset] : acknowledged_) next.consumers.at(id).cursor = CursorAt(offset);
    if (subscribes) {
      const auto [found, is_new] = next.consumers.try_emplace(InvariantChecker::kClients[1]);
      if (is_new) {
        found->second.cursor = CursorAt(1000);
      } else {
        found->second.filter = found->second.filter.empty() ? "shop\\..*" : "";
      }
    }
    if (!store_.Save(next)) return false;
    saved_ = std::move(next);
    StartStreams();
    return true;
  }

  void TakeEdits() {
    DestinationRecord edited = store_.Load().value();
    edited.RequireIntact();
    for (const auto& [id, consumer] : saved_.consumers) {
      const auto found = edited.consumers.find(id);
      if (found == edited.consumers.end() || found->second.edit != consumer.edit) {
        acknowledged_.erase(id);
      }
    }
    saved_ = std::move(edited);
    StartStreams();
    checker_.Count("a leader took an edit");
  }

  const std::shared_ptr<Term> term_;
  ZkCursorStore store_;
  InvariantChecker& checker_;
  bool started_ = false;
  DestinationRecord saved_;
  std::map<int16_t, uint64_t> acknowledged_;
};

}  // namespace millrace::coordinator
