#include <spdlog/spdlog.h>

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <set>

#include "base/error.h"
#include "base/mutex.h"
#include "base/text.h"
#include "base/threads.h"
#include "client/consumer.h"
#include "server/cli/admin_context.h"
#include "server/config/reloading.h"

namespace millrace::cli {
namespace {

// One row's change, as one of the two servers gave it.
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

// The rows of one server, read a little ahead.
class Side {
 public:
  explicit Side(const client::Options& options)
      : consumer_(options, [this](const client::Work& work) { Take(work); }),
        running_(RunAsync([this] { consumer_.Run(stop_.get_token()); })) {}
  ~Side() { stop_.request_stop(); }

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

class Differences {
 public:
  void Add(const SeenRow& row, const std::string& what) {
    const auto [found, is_new] = kinds_.try_emplace(row.table + what);
    if (is_new) found->second.first = fmt::format("{}:{}", row.file, row.offset);
    ++found->second.second;
  }

  void Compare(const SeenRow& theirs, const SeenRow& ours) {
    if (theirs.table != ours.table || theirs.operation != ours.operation)
      return Add(ours, ": Canal has another table or operation");
    std::set<std::string> names;
    for (const auto image : {&SeenRow::before, &SeenRow::after}) {
      std::map<std::string, std::optional<std::string>> unequal;
      std::ranges::set_symmetric_difference(theirs.*image, ours.*image,
                                            std::inserter(unequal, unequal.end()));
      for (const auto& [name, value] : unequal) names.insert(name);
    }
    for (const std::string& name : names) Add(ours, fmt::format(".{}: differs", name));
  }

  bool Print() const {
    for (const auto& [what, found] : kinds_)
      PrintLine(
          fmt::format("{} in {}, first at {}", what, Counted(found.second, "row"), found.first));
    return !kinds_.empty();
  }

 private:
  std::map<std::string, std::pair<std::string, uint64_t>> kinds_;
};

}  // namespace

ExitCode Compare(const CompareArguments& arguments) {
  const sigset_t signals = BlockStopSignals();
  const auto options_for = [&](const std::string& server) {
    return client::Options{
        .servers = {server},
        .user = arguments.user,
        .password = config::PasswordFrom(arguments.password_file, "MILLRACE_SERVER_PASSWORD"),
        .destination = arguments.destination,
        .log = [](std::string_view line) { spdlog::info(line); }};
  };
  Side canal(options_for(arguments.canal));
  Side millrace(options_for(arguments.server));
  Differences differences;
  uint64_t compared = 0;
  const timespec no_wait{};
  while (compared < arguments.rows && sigtimedwait(&signals, nullptr, &no_wait) < 0) {
    const SeenRow* theirs = canal.Peek();
    const SeenRow* ours = millrace.Peek();
    if (theirs == nullptr || ours == nullptr) continue;
    const bool only_theirs = theirs->Precedes(*ours);
    const bool only_ours = ours->Precedes(*theirs);
    // Until they first meet, one has merely started earlier.
    if (only_theirs && compared > 0) differences.Add(*theirs, ": only Canal has it,");
    if (only_ours && compared > 0) differences.Add(*ours, ": only Millrace has it,");
    if (!only_theirs && !only_ours) {
      differences.Compare(*theirs, *ours);
      ++compared;
    }
    if (!only_ours) canal.Pop();
    if (!only_theirs) millrace.Pop();
  }
  const bool differ = differences.Print();
  PrintLine(fmt::format("Compared {}{}.", Counted(compared, "row"),
                        compared > 0 && !differ ? ", and all are equal" : ""));
  return differ || compared == 0 ? kFailure : kSuccess;
}

}  // namespace millrace::cli
