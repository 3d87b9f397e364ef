#include <malloc.h>
#include <spdlog/spdlog.h>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "server/destination/destination.h"
#include "server/destination/takeover.h"
#include "server/history/key_cipher.h"
#include "server/history/rule_check.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::destination {
namespace {

using coordinator::DestinationRecord;

// A batch id is the series and a count. The first series is random, so that not even a new store
// takes an old id, and small enough for ids to stay exact in JavaScript.
uint32_t NextSeries(uint32_t series) {
  constexpr uint32_t kFirstSeries = 1 << 20;
  return (series != 0 ? series : ByteReader(RandomBytes(4)).U32() % kFirstSeries) + 1;
}

stream::EntryBuffer::NextBatchId BatchIdsOf(uint32_t series) {
  return [series, count = std::make_shared<std::atomic<uint32_t>>()] {
    return int64_t{series} << 32 | ++*count;
  };
}

// It keeps apart any two installations that have a destination of one name.
std::string FenceNameOf(const history::SchemaHistory& schemas, const std::string& history_id) {
  constexpr size_t kIdDigits = 8;
  const std::string key = schemas.destination();
  const std::string id = key == schemas.name() ? history_id : key.substr(schemas.name().size() + 1);
  return schemas.name() + "-" + id.substr(0, kIdDigits);
}

}  // namespace

void Destination::Load() {
  const std::optional<DestinationRecord> stored = cursors_->Load();
  DestinationRecord record = stored.value_or(DestinationRecord());
  record.RequireIntact();
  if (record.installation.empty()) record.installation = NewInstallationId();
  schemas_.emplace(settings_.history, settings_.name, InstallationOf(record), stop_.get_token());
  if (term_ && !stored) RequireFirstRun(*schemas_);
  for (auto& [id, consumer] : record.consumers) {
    // The first release stored the keys of snapshots as they are.
    if (!consumer.cursor ||
        !history::HasReadableValues(consumer.snapshot, consumer.cursor->snapshot))
      continue;
    history::KeyCipher(schemas_->store(), schemas_->destination())
        .Encrypt(consumer.snapshot, consumer.cursor->snapshot);
  }
  const std::lock_guard changing(change_mutex_);
  if (!settings_.time_zone.empty()) record.time_zone = settings_.time_zone;
  if (record.time_zone.empty()) record.time_zone = rows::TimeZone::LocalName();
  options_.zone = rows::TimeZone::Named(record.time_zone);
  for (const auto& [id, consumer] : record.consumers) (void)filter::TablePatterns(consumer.filter);
  std::vector<std::string> drift = AdoptSettings(settings_, record);
  record.series = NextSeries(record.series);
  next_batch_id_ = BatchIdsOf(record.series);
  {
    const std::lock_guard lock(save_mutex_);
    if (!saves_) Fail(ErrorKind::kCancelled, "it is stopping");
    // In a cluster even an empty record counts: it shows that the history to come is its own.
    if ((term_ || record.IsWorthStoring()) && !cursors_->Save(record)) {
      Fail(ErrorKind::kUnavailable, "its cursors were edited just now");
    }
    NoteSaved(record);
  }
  source_ = &settings_.SourceAt(record.standby);
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor) StartStream(id, consumer, consumer.subscribed && !settings_.lazy);
  }
  loaded_ = true;
  if (!term_) return;
  for (const std::string& text : drift) spdlog::warn("[{}] {}", settings_.name, text);
  const std::lock_guard lock(mutex_);
  drift_ = std::move(drift);
}

void Destination::EnsureStarted(bool even_if_lazy) try {
  const std::lock_guard starting(start_mutex_);
  if (stop_.stop_requested()) Fail(ErrorKind::kCancelled, "it is stopping");
  if (started_) return;
  if (!loaded_) Load();
  if (settings_.failover.probes && !watch_) {
    Host& host = *this;
    watch_ = std::make_unique<failover::SourceWatch>(settings_, *schemas_, host, stop_.get_token());
  }
  if (settings_.lazy && !even_if_lazy) {
    const std::lock_guard lock(mutex_);
    return start_failure_.reset();
  }
  const std::string history_id = schemas_->store().Id();
  std::string fence_name = FenceNameOf(*schemas_, history_id);
  {
    const std::lock_guard lock(mutex_);
    history_id_ = history_id;
    fence_name_ = std::move(fence_name);
  }
  if (const DestinationRecord record = Flush(); !record.start) StoreFirstStart(record);
  history::CheckRulesAtStart(*source_, stop_.get_token(), *schemas_, Flush().NewestCursor(),
                             options_);
  const Position start = Flush().start.value().position;  // With the mask rules that have matched.
  {
    const std::lock_guard lock(mutex_);
    maintenance_ = std::make_unique<HistoryMaintenance>(settings_, *schemas_, options_,
                                                        [this] { return Flush(); });
    start_failure_.reset();
  }
  started_ = true;
  spdlog::info("[{}] started; its first start was at {}", settings_.name, start.Brief());
} catch (const std::exception& failure) {
  const std::lock_guard lock(mutex_);
  start_failure_.emplace(TypeOf(failure), failure.what());
  throw;
}

void Destination::StoreFirstStart(const DestinationRecord& record) {
  // Beside a cursor of Canal's, the configured position is one that was used long ago.
  const bool has_cursor = !record.LiveCursors().empty();
  source::Source source(*source_, stop_.get_token());
  const std::optional<Position> past =
      has_cursor ? std::nullopt : source::LocateStart(source, settings_.start);
  if (past) schemas_->Inherit(source);
  const Cursor start = past ? history::StartAt(source, *schemas_, *past)
                            : history::StartAtPresent(source, *schemas_);
  ::malloc_trim(0);  // Reading all definitions has left much behind, in this thread's own arena.
  const std::lock_guard lock(change_mutex_);
  const DestinationRecord saved = Save([&](DestinationRecord& next) {
    if (!next.start) next.start = start;
    for (auto& [id, consumer] : next.consumers) {
      if (consumer.cursor) continue;
      consumer.cursor = start;
      consumer.snapshot = settings_.initial_snapshot;
    }
  });
  for (const auto& [id, consumer] : saved.consumers) {
    if (!consumers_.Find(id)) StartStream(id, consumer, consumer.subscribed);
  }
}

}  // namespace millrace::destination
