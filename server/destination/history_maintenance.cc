#include "server/destination/history_maintenance.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/text.h"
#include "tsdb/pruning.h"

namespace millrace::destination {

void HistoryMaintenance::Start(const history::SchemaHistory& schemas, Executor& executor,
                               Upstream::Flush flush) {
  schemas_ = &schemas;
  executor_ = &executor;
  flush_ = std::move(flush);
  const config::HistorySettings& history = settings_.history;
  Schedule({"prune its schema history", history.prune_period, &HistoryMaintenance::Prune}, {});
  Schedule(
      {"compare its model with the source", history.drift_period, &HistoryMaintenance::Compare},
      history.drift_period);
}

std::optional<size_t> HistoryMaintenance::drifted_tables() const {
  const int64_t count = drifted_;
  return count < 0 ? std::nullopt : std::optional<size_t>(count);
}

void HistoryMaintenance::Schedule(const Job& job, Clock::Duration delay) {
  if (job.period.count() == 0) return;
  executor_->Post(delay, [this, job] {
    try {
      (this->*job.run)();
      Schedule(job, job.period);
    } catch (const std::exception& failure) {
      if (stop_.stop_requested() || KindOf(failure) == ErrorKind::kCancelled) return;
      log_.Report(ErrorKind::kUnavailable,
                  fmt::format("[{}] cannot {}: {}", settings_.name, job.name, failure.what()));
      Schedule(job, std::min<Clock::Duration>(job.period, std::chrono::minutes(1)));
    }
  });
}

// The claim comes before the flush. A new leader or an operator's command takes the claim over
// before it names a version, so while the store accepts ours, the flushed cursors name every
// version that is needed.
void HistoryMaintenance::Prune() {
  const std::string claim = schemas_->store().ClaimPruning(schemas_->destination());
  const int64_t horizon =
      std::time(nullptr) - std::chrono::seconds(settings_.history.expiry).count();
  std::set<std::string> needed;
  for (const Cursor& cursor : flush_().LiveCursors()) needed.insert(cursor.schema_version);
  if (const size_t count =
          tsdb::Prune(schemas_->store(), schemas_->destination(), claim, needed, horizon)) {
    spdlog::info("[{}] pruned {} schema versions", settings_.name, count);
  }
}

void HistoryMaintenance::Compare() {
  const coordinator::DestinationRecord record = flush_();
  const std::optional<Cursor> cursor = record.NewestCursor();
  if (!cursor) return;
  std::optional<source::Checkpoint> model = std::exchange(ahead_, std::nullopt);
  if (std::exchange(edits_, record.edits) != record.edits || !model ||
      cursor->position.ProvablyCovers(model->position)) {
    model = {cursor->position, schemas_->Open(cursor->schema_version).schema()};
  }
  source::Source source(settings_.SourceAt(record.standby), stop_);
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
