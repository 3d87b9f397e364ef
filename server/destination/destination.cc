#include "server/destination/destination.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/event_log.h"
#include "base/idle_poller.h"
#include "base/threads.h"
#include "server/destination/takeover.h"
#include "server/history/canal_export.h"
#include "tsdb/canal_tables.h"

namespace millrace::destination {
namespace {

using coordinator::ConsumerRecord;
using coordinator::DestinationRecord;

// Clients do not wait for an answer to an ack, so one that is refused would be repeated work.
constexpr std::chrono::milliseconds kLongestDrain{500};
constexpr std::chrono::milliseconds kDrainLook{2};
constexpr std::chrono::milliseconds kLongestExport{1500};

}  // namespace

Destination::Destination(config::DestinationSettings settings,
                         std::unique_ptr<coordinator::CursorStore> cursors,
                         std::shared_ptr<coordinator::Term> term)
    : settings_(std::move(settings)),
      term_(std::move(term)),
      options_(OptionsOf(settings_)),
      cursors_(std::move(cursors)) {
  options_.on_ddl = [this](const tsdb::Statement& statement, const tsdb::Origin& origin) {
    const std::vector<tsdb::TableName> tables = tsdb::Summarize(statement).tables;
    const auto is_allowed = [this](const tsdb::TableName& name) {
      return options_.tables.Allows(name.database, name.table);
    };
    if (!tables.empty() && std::ranges::none_of(tables, is_allowed)) return;
    EventLog::OfProcess().Add(
        {settings_.name, "ddl", statement.sql, origin.after.timestamp, origin.identity});
  };
  try {
    // A connection that outlives a change of the settings then finds its subscription.
    if (!term_) Load();
  } catch (const std::exception& failure) {
    start_failure_.emplace(TypeOf(failure), failure.what());  // The supervisor reports it.
  }
  try {
    supervisor_ = StartThread([this] { Supervise(); });
    if (publisher_) StartPublishing();
  } catch (...) {
    Join();
    throw;
  }
}

Destination::~Destination() { Join(); }

void Destination::Supervise() {
  const std::stop_token stop = stop_.get_token();
  Retry retry;
  Wakeup wakeup;
  bool is_prepared = false;
  for (bool running = true; running;) {
    const char* task = "store its cursors";
    try {
      StoreCursors();
      task = "start";
      if (!is_prepared) EnsureStarted(false);
      is_prepared = true;
      consumers_.StartMissing();
      retry.Succeed();
      running = IdlePoller::OfProcess().Sleep(stop, wakeup, settings_.flush_period, [this] {
        return !IsSaved() || consumers_.HasMissing();
      });
    } catch (const std::exception& failure) {
      if (stop.stop_requested()) return;
      retry.Report(KindOf(failure),
                   fmt::format("[{}] cannot {}: {}", settings_.name, task, failure.what()));
      running = retry.Wait(stop);
    }
  }
}

void Destination::StoreCursors() try {
  if (!IsSaved()) Flush();
  const std::lock_guard lock(mutex_);
  store_failure_.reset();
} catch (const std::exception& failure) {
  const std::lock_guard lock(mutex_);
  store_failure_.emplace(TypeOf(failure),
                         fmt::format("its cursors cannot be stored: {}", failure.what()));
  throw;
}

void Destination::StartStream(int16_t client_id, const ConsumerRecord& record, bool active) {
  const bool publishes = publisher_ && client_id == coordinator::kCanalClientId;
  consumers_.Start({{*source_, options_, settings_.failover.rewind},
                    &*schemas_,
                    next_batch_id_,
                    publishes ? publisher_->SinkMaker() : nullptr},
                   client_id, record, active && (publishes || !publisher_));
}

std::optional<DestinationRecord> Destination::TrySave(const Change& change) {
  const std::lock_guard lock(save_mutex_);
  if (!saves_) Fail(ErrorKind::kCancelled, "destination:{} is stopping", settings_.name);
  saved_revision_.reset();
  const uint64_t revision = consumers_.Revision();
  DestinationRecord next = saved_;
  for (const auto& [id, feed] : consumers_.Feeds()) {
    ConsumerRecord& consumer = next.consumers.at(id);
    consumer.cursor = feed->buffer.cursor();
    const std::optional<SnapshotProgress>& progress = consumer.cursor->snapshot;
    if (consumer.snapshot && progress && progress->done &&
        progress->order == consumer.snapshot->number)
      consumer.snapshot.reset();
  }
  next.masks = options_.masks->heirs();  // After the cursors, whose renames it must include.
  if (change) change(next);
  if (next.IsWorthStoring() && !cursors_->Save(next)) return std::nullopt;
  NoteSaved(next);
  saved_revision_ = revision;
  return next;
}

bool Destination::IsSaved() {
  const std::unique_lock lock(save_mutex_, std::try_to_lock);
  return lock && saved_revision_ == consumers_.Revision() &&
         (!saved_.IsWorthStoring() || cursors_->IsAsSaved());
}

DestinationRecord Destination::Save(const Change& change) {
  while (true) {
    if (std::optional<DestinationRecord> saved = TrySave(change)) return *std::move(saved);
    TakeEdits();
  }
}

DestinationRecord Destination::Flush() {
  if (std::optional<DestinationRecord> saved = TrySave()) return *std::move(saved);
  const std::lock_guard lock(change_mutex_);
  return Save();
}

void Destination::NoteSaved(DestinationRecord record) {
  options_.masks->Adopt(record.masks);
  saved_ = std::move(record);
  for (const auto& [id, feed] : consumers_.Feeds())
    feed->snapshot_requests.SetOrder(saved_.consumers.at(id).snapshot);
  const std::lock_guard lock(mutex_);
  stored_ = saved_.consumers;
  incomplete_ = saved_.incomplete;
}

void Destination::TakeEdits() {
  const std::lock_guard lock(save_mutex_);
  DestinationRecord edited = cursors_->Load().value_or(saved_);
  for (const auto& [id, consumer] : saved_.consumers) {
    const auto found = edited.consumers.find(id);
    if (found != edited.consumers.end() && found->second.edit == consumer.edit) {
      found->second.damage.clear();  // The next save writes over it.
      continue;
    }
    spdlog::info("[{}] client {} was {} by an operator", settings_.name, id,
                 found == edited.consumers.end() ? "removed" : "given another cursor");
    consumers_.End(id);
  }
  edited.RequireIntact();
  // A command that has made the record knew nothing of this run.
  edited.settings = saved_.settings;
  edited.installation = saved_.installation;
  NoteSaved(edited);
  consumers_.RetryNow();
  for (const auto& [id, consumer] : edited.consumers) {
    if (!consumers_.Find(id) && consumer.cursor) StartStream(id, consumer, consumer.subscribed);
  }
}

// One that was abandoned long ago must not keep the others from a standby.
std::vector<Cursor> Destination::CursorsToServe() {
  std::vector<Cursor> cursors;
  for (const auto& [id, feed] : consumers_.Feeds()) {
    if (feed->activity.active()) cursors.push_back(feed->buffer.cursor());
  }
  const std::lock_guard lock(save_mutex_);
  if (const std::optional<Cursor> newest = saved_.NewestCursor(); newest && cursors.empty()) {
    cursors.push_back(*newest);
  }
  return cursors;
}

GtidSet Destination::WaivedGtids() {
  const std::lock_guard lock(save_mutex_);
  return saved_.accepted;
}

// The buffers are dropped, since they may hold transactions that only the old source has.
void Destination::SwitchSource(const config::MysqlSettings& source) {
  const std::lock_guard lock(change_mutex_);
  const DestinationRecord record = Save([&](DestinationRecord& next) {
    next.standby = &source == &settings_.source ? std::nullopt : std::optional(source.address());
  });
  source_ = &source;
  for (const auto& [id, feed] : consumers_.Feeds()) {
    StartStream(id, record.consumers.at(id), feed->activity.active());
  }
}

void Destination::OnFindings(failover::SourceWatch::Findings findings) {
  const bool blocks = !findings.block.empty();
  {
    const std::lock_guard lock(mutex_);
    findings_ = std::move(findings);
  }
  if (blocks) WakeWaitingGets();
}

void Destination::RequestStop() {
  if (!stop_.request_stop()) return;
  stop_requested_at_ = std::chrono::steady_clock::now();
  WakeWaitingGets();
}

bool Destination::Close() {
  if (closed_cleanly_) return *closed_cleanly_;
  RequestStop();
  const auto is_over = [this] { return term_ && term_->ended(); };
  for (const auto& [id, feed] : consumers_.Feeds()) {
    while (!is_over() && feed->buffer.HasOpenBatch() &&
           std::chrono::steady_clock::now() < *stop_requested_at_ + kLongestDrain) {
      std::this_thread::sleep_for(kDrainLook);
    }
  }
  if (publisher_) publisher_->RequestStop();
  consumers_.Close();
  closed_cleanly_ = false;
  try {
    if (!is_over()) {
      Flush();
      closed_cleanly_ = true;
    }
  } catch (const std::exception& failure) {
    spdlog::error("[{}] cannot store its cursors: {}", settings_.name, failure.what());
  }
  const std::lock_guard lock(save_mutex_);
  saves_ = false;
  return *closed_cleanly_;
}

void Destination::Join() {
  const bool closed_cleanly = Close();
  if (std::exchange(joined_, true)) return;
  if (supervisor_.joinable()) supervisor_.join();
  if (publisher_) publisher_->Join();
  std::unique_ptr<HistoryMaintenance> maintenance;
  std::unique_ptr<failover::SourceWatch> watch;
  {
    const std::scoped_lock lock(start_mutex_, mutex_);
    maintenance = std::move(maintenance_);
    watch = std::move(watch_);
  }
  maintenance.reset();
  watch.reset();
  consumers_.Join();
  if (closed_cleanly && started_) LeaveDefinitionsForCanal();
  spdlog::info("[{}] stopped", settings_.name);
}

// Canal's own history has missed all DDL since it last ran, and it may be started next.
void Destination::LeaveDefinitionsForCanal() try {
  if (!settings_.history.shared) return;
  std::stop_source deadline;
  const std::jthread timer = StartThread([&](const std::stop_token& done) {
    if (SleepFor(done, kLongestExport)) deadline.request_stop();
  });
  const std::lock_guard lock(save_mutex_);
  const history::SchemaHistory schemas(settings_.history, settings_.name, InstallationOf(saved_),
                                       deadline.get_token());
  if (tsdb::CanalTables(*schemas.shared_database(), settings_.name).snapshots().empty()) return;
  history::ExportToCanal(schemas, saved_.LiveCursors());
} catch (const std::exception& failure) {
  spdlog::warn(
      "[{}] cannot update Canal's meta_snapshot: {}; before Canal runs again, use `millrace schema "
      "export-canal`",
      settings_.name, failure.what());
}

}  // namespace millrace::destination
