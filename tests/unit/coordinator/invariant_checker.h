#pragma once

#include <array>
#include <memory>
#include <set>

#include "coordinator/destination_record.h"
#include "coordinator/term.h"
#include "tests/support/fake_ensemble.h"

namespace millrace::coordinator {

// How often each case has occurred, by name.
using CaseCounts = std::map<std::string_view, int>;

// InvariantChecker checks a simulation's invariants against the ensemble's true state, and keeps
// the first that was broken.
class InvariantChecker {
 public:
  InvariantChecker(const testing::FakeEnsemble& ensemble, ZkPaths paths, CaseCounts& stats)
      : ensemble_(ensemble), paths_(std::move(paths)), stats_(stats) {}

  const std::string& violation() const { return violation_; }
  void Count(std::string_view name) { ++stats_[name]; }
  void Require(bool holds, const char* invariant) {
    if (!holds && violation_.empty()) violation_ = invariant;
  }

  void OnElected(const ZkClient& process, const std::shared_ptr<Term>& term) {
    Require(numbers_.insert(term->number()).second, "two terms have one number");
    terms_.emplace(&process, term);
  }
  void OnKilled(const ZkClient& process) { terms_.erase(&process); }

  void CheckGates() {
    int serving = 0;
    for (const auto& [process, term] : terms_) serving += term->gate() != Gate::kShut;
    Require(serving <= 1, "two gates are not shut");
  }

  void OnBatch(const Term& term, uint32_t series) {
    Require(series_.try_emplace(series, term.number()).first->second == term.number(),
            "two terms gave out batches of one series");
  }

  bool IsCurrent(const Term& term) const {
    return ensemble_.Find(paths_.epoch())->version == term.number() &&
           ensemble_.Find(paths_.leader()) != nullptr;
  }

  // A leader's commit has been made, from a record that held `edits` edits.
  void OnSaved(const Term& term, uint64_t edits) {
    Require(IsCurrent(term), "a write of a past term has landed");
    Require(edits == edits_, "a leader has written over an edit");
    for (const int16_t id : kClients) {
      const std::optional<uint64_t> offset = StoredOffset(id);
      // A subscription whose answer was lost is taken back; the first client's never is.
      Require(offset ? offset >= offsets_[id] : id != kClients[0] || !offsets_[id],
              "a cursor has moved back");
      offsets_[id] = offset;
    }
  }

  // An operator's commit has been made, to set a cursor or to remove a consumer.
  void OnEdited(int16_t edited, std::optional<uint64_t> offset) {
    ++edits_;
    offsets_[edited] = offset;
    for (const int16_t id : kClients) {
      Require(StoredOffset(id) == offsets_[id],
              id == edited ? "an edit has not taken effect" : "an edit has moved another cursor");
    }
    Require(offset || !ensemble_.Find(paths_.filter(edited)), "a removed consumer is still there");
  }

  // Where Canal would read it.
  std::optional<uint64_t> StoredOffset(int16_t id) const {
    const Znode* node = ensemble_.Find(paths_.cursor(id));
    if (node == nullptr) return std::nullopt;
    constexpr std::string_view kKey = "\"position\":";
    return std::stoull(node->data.substr(node->data.rfind(kKey) + kKey.size()));
  }

  static constexpr std::array<int16_t, 2> kClients = {1001, 1002};

 private:
  const testing::FakeEnsemble& ensemble_;
  const ZkPaths paths_;
  CaseCounts& stats_;
  std::string violation_;
  std::multimap<const ZkClient*, std::shared_ptr<Term>> terms_;  // All terms of running processes.
  std::set<int32_t> numbers_;
  std::map<uint32_t, int32_t> series_;  // With the term that used each.
  uint64_t edits_ = 0;
  std::map<int16_t, std::optional<uint64_t>> offsets_;
};

}  // namespace millrace::coordinator
