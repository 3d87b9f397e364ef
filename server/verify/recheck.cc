#include "server/verify/recheck.h"

#include <algorithm>
#include <random>
#include <thread>

namespace millrace::verify {
namespace {

// One round would take a value that changes and changes back for one that has stayed.
constexpr int kRounds = 12;
constexpr int kLongestPauseMs = 20;
constexpr int kBlindPauseMs = 150;  // Where only time can let the target catch up.

// Whether the row is there, and then each of its columns.
using Aspects = std::vector<std::string>;

Aspects AspectsOf(const HashedTable::ColumnHashes& rows, const std::string& key, size_t columns) {
  const auto found = rows.find(key);
  if (found == rows.end()) return Aspects(columns + 1);
  Aspects aspects = {"present"};
  aspects.insert(aspects.end(), found->second.begin(), found->second.end());
  return aspects;
}

class Suspect {
 public:
  // The target was read between the two readings of the source. True once all has been seen equal.
  bool Observe(const Aspects& before, const Aspects& copy, const Aspects& after) {
    if (first_.empty()) {
      first_ = before;
      states_.resize(before.size(), State::kSteady);
    }
    for (size_t at = 0; at < states_.size(); ++at) {
      if (copy[at] == before[at] || copy[at] == after[at]) {
        states_[at] = State::kMatched;
      } else if (states_[at] == State::kSteady &&
                 (before[at] != first_[at] || after[at] != first_[at])) {
        states_[at] = State::kMoving;
      }
    }
    return std::ranges::count(states_, State::kMatched) == std::ssize(states_);
  }

  KeyReport Verdict(const std::vector<std::string>& columns) const {
    if (states_[0] == State::kSteady)
      return {.finding = first_[0].empty() ? Finding::kExtra : Finding::kMissing};
    const bool is_damaged = std::ranges::count(states_, State::kSteady) > 0;
    KeyReport report{.finding = is_damaged ? Finding::kChanged : Finding::kChanging};
    for (size_t column = 0; column < columns.size(); ++column) {
      if (states_[column + 1] == (is_damaged ? State::kSteady : State::kMoving))
        report.columns.push_back(columns[column]);
    }
    return report;
  }

 private:
  enum class State { kSteady, kMoving, kMatched };

  Aspects first_;
  std::vector<State> states_;
};

}  // namespace

Rechecked Recheck(const TablePair& pair, TargetPosition& position, std::vector<std::string> keys) {
  Rechecked result;
  std::map<std::string, Suspect> suspects;
  std::minstd_rand random(std::random_device{}());  // So as not to fall in step with a writer.
  const size_t width = pair.columns.size();
  for (int round = 0; round < kRounds && !keys.empty(); ++round) {
    if (round > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(
          random() % kLongestPauseMs + (result.lag_doubt.empty() ? 0 : kBlindPauseMs)));
    }
    const HashedTable::ColumnHashes before = pair.source.Look(keys);
    if (std::string doubt = position.AwaitPresent(); !doubt.empty())
      result.lag_doubt = std::move(doubt);
    const HashedTable::ColumnHashes copy = pair.target.Look(keys);
    const HashedTable::ColumnHashes after = pair.source.Look(keys);
    std::erase_if(keys, [&](const std::string& key) {
      return suspects[key].Observe(AspectsOf(before, key, width), AspectsOf(copy, key, width),
                                   AspectsOf(after, key, width));
    });
  }
  for (const std::string& key : keys) {
    KeyReport& row = result.rows.emplace_back(suspects[key].Verdict(pair.columns));
    row.packed_key = key;
    row.key = pair.KeyText(key);
    row.lag_ruled_out = result.lag_doubt.empty();
  }
  return result;
}

}  // namespace millrace::verify
