#include "server/verify/recheck.h"

#include <algorithm>
#include <random>
#include <thread>
#include <unordered_map>

namespace millrace::verify {
namespace {

// With few rounds, a value that changes and changes back could look like a steady one.
constexpr int kRounds = 12;
constexpr int kLongestPauseMs = 20;
constexpr int kBlindPauseMs = 150;  // Added when the target's position is in doubt.

// A row's aspects are its presence and each column's hash or, without a key, just its count.
using Aspects = std::vector<std::string>;
// Reads the aspects for each of `keys`, in the same order.
using ReadAspects = std::function<std::vector<Aspects>(const std::vector<std::string>& keys)>;

ReadAspects ReadByKey(const HashedTable& table, size_t columns) {
  return [&table, columns](const std::vector<std::string>& keys) {
    const HashedTable::ColumnHashes rows = table.HashColumns(keys);
    std::vector<Aspects> all;
    for (const std::string& key : keys) {
      Aspects& aspects = all.emplace_back(columns + 1);
      const auto found = rows.find(key);
      if (found == rows.end()) continue;
      aspects[0] = "present";
      std::ranges::copy(found->second, aspects.begin() + 1);
    }
    return all;
  };
}

ReadAspects ReadByDigest(const RowDigests& table) {
  return [&table](const std::vector<std::string>& digests) {
    std::unordered_map<std::string_view, uint64_t> counts;
    for (const std::string& digest : digests) counts[digest] = 0;
    table([&counts](std::string_view digest) {
      if (const auto found = counts.find(digest); found != counts.end()) ++found->second;
    });
    std::vector<Aspects> all;
    all.reserve(digests.size());
    for (const std::string& digest : digests) all.push_back({std::to_string(counts[digest])});
    return all;
  };
}

class Suspect {
 public:
  // `copy` was read between `before` and `after`. Returns true once every aspect has matched.
  bool Observe(const Aspects& before, const Aspects& copy, const Aspects& after) {
    if (first_.empty()) {
      first_ = before;
      states_.resize(before.size(), State::kSteady);
    }
    last_copy_ = copy;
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

  KeyReport VerdictOnCount() const {
    const KeyReport::Counts counts{std::stoull(first_[0]), std::stoull(last_copy_[0])};
    const Finding damage = counts.source > counts.target ? Finding::kMissing : Finding::kExtra;
    return {.finding = states_[0] == State::kSteady ? damage : Finding::kChanging,
            .counts = counts};
  }

 private:
  enum class State { kSteady, kMoving, kMatched };

  Aspects first_;
  Aspects last_copy_;
  std::vector<State> states_;
};

// `report` is called for each row that is never seen equal.
Rechecked RunRounds(
    const ReadAspects& source, const ReadAspects& target, const AwaitTarget& await,
    std::vector<std::string> keys,
    const std::function<KeyReport(const std::string& key, const Suspect&)>& report) {
  Rechecked result;
  std::map<std::string, Suspect> suspects;
  std::minstd_rand random(std::random_device{}());  // Avoids falling in step with a writer.
  for (int round = 0; round < kRounds && !keys.empty(); ++round) {
    if (round > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(
          random() % kLongestPauseMs + (result.lag_doubt.empty() ? 0 : kBlindPauseMs)));
    }
    const std::vector<Aspects> before = source(keys);
    if (std::string doubt = await(); !doubt.empty()) result.lag_doubt = std::move(doubt);
    const std::vector<Aspects> copy = target(keys);
    const std::vector<Aspects> after = source(keys);
    std::vector<std::string> unequal;
    for (size_t at = 0; at < keys.size(); ++at) {
      if (!suspects[keys[at]].Observe(before[at], copy[at], after[at])) unequal.push_back(keys[at]);
    }
    keys = std::move(unequal);
  }
  for (const std::string& key : keys)
    result.rows.emplace_back(report(key, suspects[key])).lag_ruled_out = result.lag_doubt.empty();
  return result;
}

}  // namespace

Rechecked Recheck(const TablePair& pair, const AwaitTarget& await, std::vector<std::string> keys) {
  const size_t width = pair.columns.names.size();
  return RunRounds(ReadByKey(*pair.source, width), ReadByKey(*pair.target, width), await,
                   std::move(keys), [&pair](const std::string& key, const Suspect& suspect) {
                     KeyReport row = suspect.Verdict(pair.columns.names);
                     row.packed_key = key;
                     row.key = pair.KeyText(key);
                     return row;
                   });
}

Rechecked RecheckCounts(const RowDigests& source, const RowDigests& target,
                        const AwaitTarget& await, std::vector<std::string> digests) {
  return RunRounds(ReadByDigest(source), ReadByDigest(target), await, std::move(digests),
                   [](const std::string& /*digest*/, const Suspect& suspect) {
                     return suspect.VerdictOnCount();
                   });
}

}  // namespace millrace::verify
