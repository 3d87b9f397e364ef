#include <algorithm>

#include "server/destination/destination.h"
#include "server/history/start.h"
#include "server/source/live_schema.h"

namespace millrace::destination {

using coordinator::ConsumerRecord;
using coordinator::DestinationRecord;
using coordinator::Gate;

Subscribed Destination::Subscribe(int16_t client_id, const Subscription& subscription) {
  RequireLease();
  try {
    EnsureStarted(true);
  } catch (const std::exception& failure) {
    Fail(TypeOf(failure), "destination:{} should start first: {}", settings_.name, failure.what());
  }
  // What needs the source or the TSDB comes before the lock, so that it holds up nobody else.
  const DestinationRecord before = Flush();
  RequireAdmission(before, client_id);
  if (subscription.resumes && !before.HasCursor(client_id)) return {.has_cursor = false};
  if (const auto known = before.consumers.find(client_id);
      known == before.consumers.end() || known->second.filter != subscription.filter) {
    RefuseUselessFilter(subscription.filter);
  }
  std::optional<Cursor> first;
  if (!before.HasCursor(client_id)) first = FirstCursorOf(before, client_id);

  const std::lock_guard lock(change_mutex_);
  bool restarts = false;
  const DestinationRecord saved = Save([&](DestinationRecord& next) {
    RequireAdmission(next, client_id);
    ConsumerRecord& consumer = next.consumers[client_id];
    const std::string filter = subscription.filter.empty() ? consumer.filter : subscription.filter;
    restarts = !consumer.cursor || consumer.filter != filter ||
               consumer.exact != subscription.exact || consumer.copy != subscription.copy;
    consumer.filter = filter;
    consumer.exact = subscription.exact;
    consumer.copy = subscription.copy;
    consumer.subscribed = true;
    if (consumer.cursor) return;
    if (!first) Fail(ErrorKind::kUnavailable, "client {} was removed just now", client_id);
    consumer.cursor = first;
    consumer.snapshot = settings_.initial_snapshot;
  });
  const std::shared_ptr<stream::Feed> feed = consumers_.Find(client_id);
  if (restarts || !feed ||
      (subscription.whole_transactions && feed->buffer.IsAckedInsideTransaction())) {
    StartStream(client_id, saved.consumers.at(client_id), true);
  } else {
    consumers_.SetSubscribed(client_id, true);
    feed->activity.Touch();
  }
  consumers_.StartMissing();
  const ConsumerRecord& consumer = saved.consumers.at(client_id);
  return {.filter = {options_.drop.tables, options_.drop.black_tables, consumer.filter},
          .receipt = consumer.cursor ? consumer.cursor->receipt : ""};
}

void Destination::RequireAdmission(const DestinationRecord& record, int16_t client_id) const {
  if (record.incomplete && !record.HasCursor(client_id)) {
    Fail(ErrorKind::kRefused,
         "ZooKeeper has no cursor of client {0} since it lost those of destination:{1}, so a fresh "
         "start could skip changes; give it one with `millrace cursor set POSITION --client-id "
         "{0}`, "
         "or run `millrace cursor admit` once every consumer has its cursor back",
         client_id, settings_.name);
  }
  if (!record.consumers.contains(client_id) && record.consumers.size() >= settings_.max_consumers) {
    Fail(ErrorKind::kRefused,
         "destination:{} has {} consumers, which is millrace.instance.consumer.limit",
         settings_.name, record.consumers.size());
  }
}

void Destination::Unsubscribe(int16_t client_id) {
  const std::lock_guard lock(change_mutex_);
  Save([&](DestinationRecord& next) {
    if (next.HasCursor(client_id)) next.consumers.at(client_id).subscribed = false;
  });
  if (consumers_.Find(client_id)) consumers_.SetSubscribed(client_id, false);
}

void Destination::RefuseUselessFilter(const std::string& filter) {
  const filter::TablePatterns patterns(filter);
  if (patterns.empty()) return;
  std::vector<tsdb::TableName> matched;
  try {
    source::Source source(*source_, stop_.get_token());
    matched = source::ListTables(source);
  } catch (const Error& error) {
    // A client may subscribe while the source is down; its stream reports that.
    if (error.kind() == ErrorKind::kCancelled) throw;
  }
  const size_t unmatched = std::erase_if(
      matched, [&](const auto& name) { return !patterns.Matches(name.database, name.table); });
  const auto allowed = [this](const tsdb::TableName& name) {
    return options_.tables.Allows(name.database, name.table);
  };
  // One that matches everything asks for whatever the server has, now or later.
  if (matched.empty() || unmatched == 0 || std::ranges::any_of(matched, allowed)) return;
  Fail(ErrorKind::kRefused,
       "the subscription's filter matches tables such as {}, but none that the server's filter for "
       "destination:{} allows; a subscription can only narrow canal.instance.filter.regex and "
       "filter.black.regex",
       matched.front().ToString(), settings_.name);
}

Cursor Destination::FirstCursorOf(const DestinationRecord& record, int16_t client_id) {
  if (record.BeginsAtStart(client_id)) return *record.start;
  source::Source source(*source_, stop_.get_token());
  Cursor present = history::StartAtPresent(source, *schemas_);
  history::FollowMasks(source, record.NewestCursor(), present.position, *options_.masks);
  return present;
}

Gate Destination::RequireLease() const {
  const Gate gate = term_ ? term_->gate() : Gate::kOpen;
  if (gate == Gate::kShut) {
    Fail(ErrorKind::kUnavailable,
         "destination:{} should start first: this node has lost its lease, and another may lead",
         settings_.name);
  }
  return gate;
}

bool Destination::MayDeliver() const {
  if (RequireLease() == Gate::kPaused || stop_.stop_requested()) return false;
  const std::lock_guard lock(mutex_);
  if (!findings_.block.empty()) {
    Fail(ErrorKind::kRefused, "destination:{} is blocked: {}", settings_.name, findings_.block);
  }
  return true;
}

std::shared_ptr<stream::Feed> Destination::RequireFeed(int16_t client_id) {
  if (std::shared_ptr<stream::Feed> feed = consumers_.FindSubscribed(client_id)) {
    feed->activity.Touch();
    return feed;
  }
  const std::lock_guard lock(mutex_);
  if (start_failure_) {
    Fail(ErrorKind::kRefused, "destination:{} should start first: {}", settings_.name,
         start_failure_->what());
  }
  Fail(ErrorKind::kInvalid, "clientId:{} of destination:{} should subscribe first", client_id,
       settings_.name);
}

Batch Destination::Get(int16_t client_id, int32_t fetch_size) {
  const std::shared_ptr<stream::Feed> feed = RequireFeed(client_id);
  return MayDeliver() ? feed->buffer.Get(fetch_size) : Batch();
}

std::optional<Batch> Destination::GetFull(int16_t client_id, Demand demand,
                                          std::weak_ptr<stream::EntryBuffer::Wake> wake) {
  const std::shared_ptr<stream::Feed> feed = RequireFeed(client_id);
  if (MayDeliver()) return feed->buffer.GetFull(demand, std::move(wake));
  // A waiting get would hold up the acks behind it, for which a stop waits.
  if (stop_.stop_requested()) return Batch();
  feed->buffer.Park(demand, std::move(wake));
  if (!term_ || term_->gate() != Gate::kPaused || stop_.stop_requested()) feed->buffer.WakeAll();
  return std::nullopt;
}

void Destination::RequestRefill(int16_t client_id, Refill refill) {
  RequireFeed(client_id)->snapshot_requests.SetRefill(std::move(refill));
}

void Destination::Ack(int16_t client_id, int64_t batch_id, std::string_view receipt) {
  RequireLease();
  RequireFeed(client_id)->buffer.Ack(batch_id, receipt);
}

// Clients roll back before they subscribe, and expect no answer to that.
void Destination::Rollback(int16_t client_id, int64_t batch_id) {
  const std::shared_ptr<stream::Feed> feed =
      batch_id == 0 ? consumers_.Find(client_id) : RequireFeed(client_id);
  if (feed) feed->buffer.Rollback(batch_id);
}

void Destination::WakeWaitingGets() {
  for (const auto& [id, feed] : consumers_.Feeds()) feed->buffer.WakeAll();
}

coordinator::LeaderStatus Destination::Status() const {
  coordinator::LeaderStatus status{.consumers = consumers_.Statuses()};
  if (std::string trouble = publisher_ ? publisher_->trouble() : ""; !trouble.empty()) {
    coordinator::ConsumerStatus& broker = status.consumers[coordinator::kCanalClientId];
    broker = {coordinator::ConsumerState::kBlocked,
              {std::move(trouble), Cause::kBroker},
              broker.lag_seconds};
  }
  // Only the stored record tells whether a standby is the source.
  if (loaded_) status.source = source_.load()->address().ToString();
  if (started_ || (loaded_ && settings_.lazy))
    status.state = coordinator::DestinationState::kServing;
  for (const auto& [id, consumer] : status.consumers) {
    if (consumer.problem.empty() || status.state == coordinator::DestinationState::kBlocked)
      continue;
    status.state = consumer.state == coordinator::ConsumerState::kBlocked
                       ? coordinator::DestinationState::kBlocked
                       : coordinator::DestinationState::kInterrupted;
    status.problem = {fmt::format("client {}: {}", id, consumer.problem.reason),
                      consumer.problem.cause};
  }
  const std::lock_guard lock(mutex_);
  if (const std::optional<Error>& failure = start_failure_ ? start_failure_ : store_failure_) {
    status.state = failure->kind() == ErrorKind::kUnavailable
                       ? coordinator::DestinationState::kInterrupted
                       : coordinator::DestinationState::kBlocked;
    status.problem = coordinator::Problem::Of(*failure);
  }
  if (const std::string reason = findings_.block + findings_.stall; !reason.empty()) {
    status.state = coordinator::DestinationState::kBlocked;
    status.problem = {reason, findings_.cause};
  }
  status.history = history_id_;
  status.warnings = drift_;
  if (incomplete_) {
    status.warnings.emplace_back(
        "its cursors were lost, so it refuses consumers that have none; set theirs, and then run "
        "`millrace cursor admit`");
  }
  for (const auto& [id, stored] : stored_) {
    if (const auto load = coordinator::SnapshotSummary::Of(stored);
        load && load->state == coordinator::SnapshotState::kHeld)
      status.warnings.push_back(
          fmt::format("the snapshot of client {} is held up: {}", id, load->problem));
  }
  if (!findings_.warning.empty()) status.warnings.push_back(findings_.warning);
  return status;
}

Report Destination::Describe() const {
  Report report{settings_.name, true,         term_ ? term_->number() : 0,
                Status(),       std::nullopt, settings_.buffer};
  if (loaded_) report.source = *source_;
  for (const auto& [id, feed] : consumers_.Feeds())
    report.consumers[id].buffer = feed->buffer.Read();
  const std::lock_guard lock(mutex_);
  for (const auto& [id, stored] : stored_) {
    if (!stored.cursor || !report.consumers.contains(id)) continue;
    report.consumers[id].stored = stored.cursor->acknowledged.value_or(stored.cursor->position);
    report.consumers[id].needed = stored.cursor->position;
    report.consumers[id].snapshot = coordinator::SnapshotSummary::Of(stored);
  }
  if (maintenance_) report.drifted_tables = maintenance_->drifted_tables();
  return report;
}

}  // namespace millrace::destination
