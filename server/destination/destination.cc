#include "server/destination/destination.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/byte_reader.h"
#include "proto/crypto.h"
#include "server/history/start.h"
#include "server/source/live_schema.h"
#include "server/source/locate.h"

namespace millrace::destination {
namespace {

using coordinator::ConsumerRecord;
using coordinator::DestinationRecord;

// A batch id is the term and a count. The first term is random, so that not even a new data folder
// takes an old id, and small enough for ids to stay exact in JavaScript.
uint32_t NextTerm(uint32_t term) {
  constexpr uint32_t kFirstTerms = 1 << 20;
  return (term != 0 ? term : ByteReader(RandomBytes(4)).U32() % kFirstTerms) + 1;
}

stream::EntryBuffer::NextBatchId BatchIdsOf(uint32_t term) {
  return [term, count = std::make_shared<std::atomic<uint32_t>>()] {
    return int64_t{term} << 32 | ++*count;
  };
}

bool IsWorthStoring(const DestinationRecord& record) {
  return record.start || !record.consumers.empty();
}

}  // namespace

binlog::DecodeOptions OptionsOf(const config::DestinationSettings& settings) {
  binlog::DecodeOptions options(settings.filter);
  if (!settings.time_zone.empty()) options.zone = rows::TimeZone::Named(settings.time_zone);
  options.statements_as_text = settings.source.statements_as_text;
  options.tables.own = filter::TablePatterns(history::OwnTables(settings.history));
  options.spool_folder = settings.data_folder;
  return options;
}

Destination::Destination(config::DestinationSettings settings)
    : settings_(std::move(settings)),
      options_(OptionsOf(settings_)),
      folder_lock_(settings_.data_folder),
      meta_file_(settings_.data_folder, settings_.name,
                 {settings_.source.host, settings_.source.port}) {
  try {
    Load();
  } catch (const std::exception& failure) {
    start_failure_ = failure.what();  // The supervisor tries again, and reports.
  }
  supervisor_ = std::thread([this] { Supervise(); });
}

void Destination::Supervise() {
  const std::stop_token stop = stop_.get_token();
  stream::Retry retry;
  for (bool running = true; running;) {
    try {
      Flush();
      if (!started_ && !settings_.lazy) {
        const std::lock_guard lock(change_mutex_);
        EnsureStarted();
      }
      retry.Succeed();
      running = stream::SleepFor(stop, settings_.flush_period);
    } catch (const std::exception& failure) {
      if (stop.stop_requested()) return;
      retry.Report(stream::KindOf(failure),
                   fmt::format("[{}] cannot {}: {}", settings_.name,
                               started_ ? "store its cursors" : "start", failure.what()));
      running = retry.Wait(stop);
    }
  }
}

void Destination::Load() {
  DestinationRecord record = meta_file_.Load().value_or(DestinationRecord());
  if (!settings_.time_zone.empty()) record.time_zone = settings_.time_zone;
  if (record.time_zone.empty()) record.time_zone = rows::TimeZone::LocalName();
  options_.zone = rows::TimeZone::Named(record.time_zone);
  archive_.emplace(settings_.history, settings_.name);
  record.term = NextTerm(record.term);
  next_batch_id_ = BatchIdsOf(record.term);
  {
    const std::lock_guard lock(save_mutex_);
    if (IsWorthStoring(record) && !meta_file_.Save(record)) {
      Fail(ErrorKind::kUnavailable, "its cursors were edited just now");
    }
    saved_ = record;
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor) StartStream(id, consumer, consumer.subscribed && !settings_.lazy);
  }
  loaded_ = true;
}

void Destination::EnsureStarted() try {
  if (stop_.stop_requested()) Fail(ErrorKind::kCancelled, "it is stopping");
  if (started_) return;
  if (!loaded_) {
    streams_.clear();
    Load();
  }
  DestinationRecord record = Save();
  if (!record.start) {
    // Beside a cursor of Canal's, the configured position is one that was used long ago.
    const bool has_cursor = std::ranges::any_of(
        record.consumers, [](const auto& consumer) { return consumer.second.cursor.has_value(); });
    source::Source source(settings_.source, stop_.get_token());
    const std::optional<Position> past =
        has_cursor ? std::nullopt : source::LocateStart(source, settings_.start);
    const Cursor start = past ? history::StartAt(source, *archive_, *past)
                              : history::StartAtPresent(source, *archive_);
    record = Save([&start](DestinationRecord& next) {
      next.start = start;
      for (auto& [id, consumer] : next.consumers) {
        if (!consumer.cursor) consumer.cursor = start;
      }
    });
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (!streams_.contains(id)) StartStream(id, consumer, consumer.subscribed);
  }
  started_ = true;
  {
    const std::lock_guard lock(mutex_);
    upkeep_ =
        std::make_unique<Upkeep>(settings_, *archive_, options_.tables, [this] { return Flush(); });
  }
  spdlog::info("[{}] started at {}", settings_.name, record.start->position.ToString());
} catch (const std::exception& failure) {
  const std::lock_guard lock(mutex_);
  start_failure_ = failure.what();
  throw;
}

void Destination::Subscribe(int16_t client_id, const std::string& filter) {
  const std::lock_guard lock(change_mutex_);
  try {
    EnsureStarted();
  } catch (const std::exception& failure) {
    Fail(stream::KindOf(failure), "destination:{} should start first: {}", settings_.name,
         failure.what());
  }
  const DestinationRecord record = Save();
  const auto known = record.consumers.find(client_id);
  const bool is_new = known == record.consumers.end();
  if (!is_new && (filter.empty() || filter == known->second.filter)) {
    SetSubscribed(client_id, true);
    FindFeed(client_id)->activity.Touch();
    return;
  }
  if (is_new && record.consumers.size() >= settings_.max_consumers) {
    Fail(ErrorKind::kRefused,
         "destination:{} has {} consumers, which is millrace.instance.consumer.limit",
         settings_.name, record.consumers.size());
  }
  RefuseUselessFilter(filter);
  const std::optional<Cursor> first =
      is_new ? std::optional(FirstCursorOf(client_id)) : std::nullopt;
  const DestinationRecord saved = Save([&](DestinationRecord& next) {
    ConsumerRecord& consumer = next.consumers[client_id];
    consumer.filter = filter;
    consumer.subscribed = true;
    if (first) consumer.cursor = first;
  });
  StartStream(client_id, saved.consumers.at(client_id), true);
}

void Destination::Unsubscribe(int16_t client_id) {
  const std::lock_guard lock(change_mutex_);
  if (streams_.contains(client_id)) SetSubscribed(client_id, false);
}

void Destination::SetSubscribed(int16_t client_id, bool subscribed) {
  Save([&](DestinationRecord& next) { next.consumers.at(client_id).subscribed = subscribed; });
  const std::lock_guard lock(mutex_);
  consumers_.at(client_id).subscribed = subscribed;
}

void Destination::RefuseUselessFilter(const std::string& filter) {
  const filter::TablePatterns patterns(filter);
  if (patterns.empty()) return;
  std::vector<tsdb::TableName> matched;
  try {
    source::Source source(settings_.source, stop_.get_token());
    matched = source::ListTables(source);
  } catch (const Error& error) {
    // A client may subscribe while the source is down; its stream reports that.
    if (error.kind() == ErrorKind::kCancelled) throw;
  }
  std::erase_if(matched,
                [&](const auto& name) { return !patterns.Matches(name.database, name.table); });
  const auto allowed = [this](const tsdb::TableName& name) {
    return options_.tables.Allows(name.database, name.table);
  };
  if (matched.empty() || std::ranges::any_of(matched, allowed)) return;
  Fail(ErrorKind::kRefused,
       "the subscription's filter matches tables such as {}, but none that the server's filter for "
       "destination:{} allows; a subscription can only narrow canal.instance.filter.regex and "
       "filter.black.regex",
       matched.front().ToString(), settings_.name);
}

Cursor Destination::FirstCursorOf(int16_t client_id) {
  const DestinationRecord record = Save();
  if (record.BeginsAtStart(client_id)) return *record.start;
  source::Source source(settings_.source, stop_.get_token());
  return history::StartAtPresent(source, *archive_);
}

void Destination::StartStream(int16_t client_id, const ConsumerRecord& record, bool active) {
  binlog::DecodeOptions options = options_;
  options.tables.subscription = filter::TablePatterns(record.filter);
  Cursor cursor = *record.cursor;
  if (const auto old = streams_.find(client_id); old != streams_.end()) {
    stream::EntryBuffer& buffer = old->second->feed().buffer;
    buffer.Close();
    cursor = buffer.cursor();
    streams_.erase(old);
  }
  auto feed = std::make_shared<stream::Feed>(settings_, std::move(cursor), next_batch_id_, active);
  streams_[client_id] =
      std::make_unique<stream::Stream>(settings_, std::move(options), *archive_, feed,
                                       fmt::format("[{}] client {}", settings_.name, client_id));
  const std::lock_guard lock(mutex_);
  consumers_[client_id] = {record.subscribed, std::move(feed)};
}

std::shared_ptr<stream::Feed> Destination::FindFeed(int16_t client_id) {
  const std::lock_guard lock(mutex_);
  const auto found = consumers_.find(client_id);
  return found != consumers_.end() ? found->second.feed : nullptr;
}

std::shared_ptr<stream::Feed> Destination::RequireFeed(int16_t client_id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = consumers_.find(client_id);
      found != consumers_.end() && found->second.subscribed) {
    found->second.feed->activity.Touch();
    return found->second.feed;
  }
  if (!started_ && !start_failure_.empty()) {
    Fail(ErrorKind::kRefused, "destination:{} should start first: {}", settings_.name,
         start_failure_);
  }
  Fail(ErrorKind::kInvalid, "clientId:{} of destination:{} should subscribe first", client_id,
       settings_.name);
}

std::optional<size_t> Destination::DriftedTables() {
  const std::lock_guard lock(mutex_);
  return upkeep_ ? upkeep_->drifted_tables() : std::nullopt;
}

std::optional<DestinationRecord> Destination::TrySave(const Change& change) {
  const std::lock_guard save_lock(save_mutex_);
  DestinationRecord next = saved_;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, consumer] : consumers_) {
      next.consumers.at(id).cursor = consumer.feed->buffer.cursor();
    }
  }
  if (change) change(next);
  if (IsWorthStoring(next) && !meta_file_.Save(next)) return std::nullopt;
  saved_ = next;
  return next;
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

void Destination::TakeEdits() {
  std::unique_lock save_lock(save_mutex_);
  const DestinationRecord edited = meta_file_.Load().value_or(saved_);
  std::vector<std::unique_ptr<stream::Stream>> ended;
  for (const auto& [id, consumer] : saved_.consumers) {
    const auto found = edited.consumers.find(id);
    if (found != edited.consumers.end() && found->second.edit == consumer.edit) continue;
    spdlog::info("[{}] client {} was {} by an operator", settings_.name, id,
                 found == edited.consumers.end() ? "removed" : "given another cursor");
    if (auto stream = streams_.extract(id)) {
      stream.mapped()->feed().buffer.Close();
      ended.push_back(std::move(stream.mapped()));
    }
    const std::lock_guard lock(mutex_);
    consumers_.erase(id);
  }
  saved_ = edited;
  for (const auto& [id, consumer] : edited.consumers) {
    if (streams_.contains(id)) {
      streams_.at(id)->RetryNow();
    } else if (consumer.cursor && !stop_.stop_requested()) {
      StartStream(id, consumer, consumer.subscribed);
    }
  }
  save_lock.unlock();  // Waiting for the ended streams may take long.
}

bool Destination::Stop() {
  RequestStop();
  if (!supervisor_.joinable()) return true;
  const auto save = [this] {
    try {
      Flush();
      return true;
    } catch (const std::exception& failure) {
      spdlog::error("[{}] cannot store its cursors: {}", settings_.name, failure.what());
      return false;
    }
  };
  save();  // A hung source can make the waits below long.
  supervisor_.join();
  std::unique_ptr<Upkeep> upkeep;
  {
    const std::scoped_lock lock(change_mutex_, mutex_);
    upkeep = std::move(upkeep_);
  }
  upkeep.reset();
  {
    const std::lock_guard lock(change_mutex_);
    for (const auto& [id, stream] : streams_) {
      stream->RequestStop();
      stream->feed().buffer.Close();
    }
  }
  const bool saved = save();
  const std::lock_guard lock(change_mutex_);
  streams_.clear();
  archive_.reset();
  folder_lock_.reset();
  spdlog::info("[{}] stopped", settings_.name);
  return saved;
}

}  // namespace millrace::destination
