#include "server/destination/history_maintenance.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>

#include "base/retry.h"
#include "base/text.h"
#include "base/threads.h"
#include "tsdb/pruning.h"

namespace millrace::destination {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kDelayAfterFailure{60'000};

struct Task {
  std::string_view name;
  milliseconds period;
  Clock::time_point due;
  std::function<void()> run;
};

}  // namespace

HistoryMaintenance::HistoryMaintenance(const config::DestinationSettings& settings,
                                       const history::SchemaHistory& schemas,
                                       const binlog::DecodeOptions& options, Flush flush)
    : settings_(settings),
      schemas_(schemas),
      tables_(options.tables),
      flush_(std::move(flush)),
      thread_(StartThread([this](const std::stop_token& stop) { Run(stop); })) {}

std::optional<size_t> HistoryMaintenance::drifted_tables() const {
  const int64_t count = drifted_;
  return count < 0 ? std::nullopt : std::optional<size_t>(count);
}

void HistoryMaintenance::Run(const std::stop_token& stop) {
  const config::HistorySettings& history = settings_.history;
  std::vector<Task> tasks = {
      {"prune its schema history", history.prune_period, Clock::now(), [this] { Prune(); }},
      {"compare its model with the source", history.drift_period,
       Clock::now() + history.drift_period, [&] { Compare(stop); }}};
  std::erase_if(tasks, [](const Task& task) { return task.period == milliseconds::zero(); });
  Retry log;
  while (!tasks.empty()) {
    Task& next = *std::ranges::min_element(tasks, {}, &Task::due);
    if (!SleepFor(stop, std::chrono::ceil<milliseconds>(next.due - Clock::now()))) return;
    try {
      next.run();
      next.due = Clock::now() + next.period;
    } catch (const std::exception& failure) {
      if (stop.stop_requested() || KindOf(failure) == ErrorKind::kCancelled) return;
      log.Report(ErrorKind::kUnavailable,
                 fmt::format("[{}] cannot {}: {}", settings_.name, next.name, failure.what()));
      next.due = Clock::now() + std::min(next.period, kDelayAfterFailure);
    }
  }
}

// A successor or an operator claims too, so what the flush shows is still all that is needed when
// the store accepts this claim.
void HistoryMaintenance::Prune() {
  const std::string claim = schemas_.store().ClaimPruning(schemas_.destination());
  const int64_t horizon =
      std::time(nullptr) - std::chrono::seconds(settings_.history.expiry).count();
  std::set<std::string> needed;
  for (const Cursor& cursor : flush_().LiveCursors()) needed.insert(cursor.schema_version);
  if (const size_t count =
          tsdb::Prune(schemas_.store(), schemas_.destination(), claim, needed, horizon)) {
    spdlog::info("[{}] pruned {} schema versions", settings_.name, count);
  }
}

void HistoryMaintenance::Compare(const std::stop_token& stop) {
  const coordinator::DestinationRecord record = flush_();
  const std::optional<Cursor> cursor = record.NewestCursor();
  if (!cursor) return;
  std::optional<source::Checkpoint> model = std::exchange(ahead_, std::nullopt);
  if (std::exchange(edits_, record.edits) != record.edits || !model ||
      cursor->position.ProvablyCovers(model->position)) {
    model = {cursor->position, schemas_.Open(cursor->schema_version).schema()};
  }
  source::Source source(settings_.SourceAt(record.standby), stop);
  const history::Drift drift = history::FindDrift(source, *model, tables_);
  if (model->position.file != cursor->position.file) ahead_ = std::move(model);
  const auto count = static_cast<int64_t>(drift.differing.size());
  if (drifted_.exchange(count) != count && count > 0) {
    const auto& [name, difference] = *drift.differing.begin();
    spdlog::error("[{}] the source differs in {}, such as {}: {}; see `millrace schema diff`",
                  settings_.name, Counted(count, "table"), name.ToString(), difference);
  }
}

}  // namespace millrace::destination
