#include "server/verify/canal_comparison.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <set>

#include "base/error.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "client/consumer.h"
#include "proto/position.h"

namespace millrace::verify {
namespace {

// A SeenRow is one row's change, as one of the two servers gave it.
struct SeenRow {
  std::string file;
  uint64_t offset;
  std::string table;
  client::Operation operation;
  std::map<std::string, std::optional<std::string>> before;
  std::map<std::string, std::optional<std::string>> after;

  explicit SeenRow(const client::Change& change)
      : file(change.entry().file),
        offset(change.entry().offset),
        table(fmt::format("{}.{}", change.database(), change.table())),
        operation(change.operation()) {
    for (auto [columns, image] : {std::pair(change.before(), &before), {change.after(), &after}}) {
      for (const client::Column& column : columns) {
        (*image)[std::string(column.name)] =
            column.is_null ? std::nullopt : std::optional<std::string>(column.text);
      }
    }
  }

  bool Precedes(const SeenRow& other) const {
    return IsBefore(file, offset, other.file, other.offset);
  }
};

// RowQueue holds the next rows of one server. Its consumer's thread adds them, and the owner's
// thread takes them.
class RowQueue {
 public:
  explicit RowQueue(const client::Options& options)
      : consumer_(options, [this](const client::Work& work) { Take(work); }),
        running_(RunAsync([this] { consumer_.Run(stop_.get_token()); })) {}
  ~RowQueue() { stop_.request_stop(); }

  // Null if none comes for a moment. Throws what has stopped the consumer.
  const SeenRow* Peek() {
    MutexLock lock(mutex_);
    if (changed_.wait_for(lock, std::chrono::milliseconds(100),
                          [this]() REQUIRES(mutex_) { return !rows_.empty(); }))
      return &rows_.front();
    if (running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) running_.get();
    return nullptr;
  }

  void Pop() {
    const MutexLock lock(mutex_);
    rows_.pop_front();
    changed_.notify_all();
  }

 private:
  static constexpr size_t kMostRows = 256;

  void Take(const client::Work& work) {
    for (const client::Unit* unit : work.units) {
      unit->ForEachChange([&](const client::Change& change) {
        if (!change.is_row()) return;
        MutexLock lock(mutex_);
        if (!changed_.wait(lock, work.stop,
                           [this]() REQUIRES(mutex_) { return rows_.size() < kMostRows; }))
          Fail(ErrorKind::kCancelled, "stopped");
        rows_.emplace_back(change);
        changed_.notify_all();
      });
    }
  }

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<SeenRow> rows_ GUARDED_BY(mutex_);
  std::stop_source stop_;
  client::Consumer consumer_;
  std::future<void> running_;
};

void CountDifference(const SeenRow& row, const std::string& what, CanalComparison& result) {
  CanalComparison::Occurrences& found = result.differences[row.table + what];
  if (found.rows++ == 0) found.first = fmt::format("{}:{}", row.file, row.offset);
}

void CompareSeenRows(const SeenRow& theirs, const SeenRow& ours, CanalComparison& result) {
  ++result.rows;
  if (theirs.table != ours.table || theirs.operation != ours.operation)
    return CountDifference(ours, ": Canal has another table or operation", result);
  std::set<std::string> names;
  for (const auto image : {&SeenRow::before, &SeenRow::after}) {
    std::map<std::string, std::optional<std::string>> unequal;
    std::ranges::set_symmetric_difference(theirs.*image, ours.*image,
                                          std::inserter(unequal, unequal.end()));
    for (const auto& [name, value] : unequal) names.insert(name);
  }
  for (const std::string& name : names)
    CountDifference(ours, fmt::format(".{}: differs", name), result);
}

}  // namespace

CanalComparison CompareWithCanal(const client::Options& canal, const client::Options& millrace,
                                 uint64_t most_rows, const std::function<bool()>& should_stop) {
  RowQueue their_rows(canal);
  RowQueue our_rows(millrace);
  CanalComparison result;
  while (result.rows < most_rows && !should_stop()) {
    const SeenRow* theirs = their_rows.Peek();
    const SeenRow* ours = our_rows.Peek();
    if (theirs == nullptr || ours == nullptr) continue;
    const bool only_theirs = theirs->Precedes(*ours);
    const bool only_ours = ours->Precedes(*theirs);
    // Before the first row that both have, one server has merely started earlier.
    if (only_theirs && result.rows > 0) CountDifference(*theirs, ": only Canal has it,", result);
    if (only_ours && result.rows > 0) CountDifference(*ours, ": only Millrace has it,", result);
    if (!only_theirs && !only_ours) CompareSeenRows(*theirs, *ours, result);
    if (!only_ours) their_rows.Pop();
    if (!only_theirs) our_rows.Pop();
  }
  return result;
}

}  // namespace millrace::verify
