#include "server/destination/destination.h"

#include <spdlog/spdlog.h>

#include "server/destination/output_cursors.h"
#include "server/destination/subscription.h"
#include "server/destination/takeover.h"

namespace millrace::destination {

using coordinator::ConsumerRecord;

Destination::Destination(config::DestinationSettings settings, Dependencies dependencies)
    : settings_(std::move(settings)),
      clock_(dependencies.clock),
      term_(std::move(dependencies.term)),
      control_(std::move(dependencies.control)),
      background_(std::move(dependencies.background)),
      upstream_(dependencies.make_upstream(settings_)),
      ledger_(settings_.name, std::move(dependencies.cursors), consumers_,
              *upstream_->options().masks,
              [this] { control_->Post({}, [this] { SyncOutputs(); }); }) {
  health_.Update(
      [&](Health::Facts& facts) { facts.outdated_nodes = std::move(dependencies.outdated_nodes); });
  try {
    // A connection that outlives a change of the settings must find its subscription at once.
    if (!term_) Load();
  } catch (const std::exception& failure) {  // KeepStarting will meet it again, and log it.
    health_.Update([&](Health::Facts& facts) { facts.start_failure = ToError(failure); });
  }
  control_->Post({}, [this] { KeepSaving(); });
  background_->Post({}, [this] { KeepStarting(); });
}

std::shared_ptr<Destination> Destination::Start(config::DestinationSettings settings,
                                                std::unique_ptr<coordinator::CursorStore> cursors,
                                                std::shared_ptr<coordinator::Term> term,
                                                std::vector<std::string> outdated_nodes) {
  const std::string name = "destination:" + settings.name;
  std::unique_ptr<Executor> control = StartExecutor(name);
  std::unique_ptr<Executor> background = StartExecutor(name);
  return std::make_shared<Destination>(
      std::move(settings),
      Dependencies{Clock::Real(), std::move(control), std::move(background), std::move(cursors),
                   MakeUpstream, std::move(term), std::move(outdated_nodes)});
}

void Destination::KeepStarting() {
  const Clock::TimePoint began = clock_.Now();
  try {
    EnsureStarted(false);
  } catch (const std::exception& failure) {
    if (delivery_.stopped()) return;
    start_retry_.Report(KindOf(failure),
                        fmt::format("[{}] cannot start: {}", settings_.name, failure.what()));
    background_->Post(start_retry_.NextDelay(clock_.Now() - began), [this] { KeepStarting(); });
  }
}

void Destination::EnsureStarted(bool even_if_lazy) try {
  if (delivery_.stopped()) Fail(ErrorKind::kCancelled, "it is stopping");
  if (started_) return;
  if (!loaded_) Load();
  if (settings_.failover.probes) upstream_->WatchSource(source_);
  if (settings_.lazy && !even_if_lazy)
    return health_.Update([](Health::Facts& facts) { facts.start_failure.reset(); });

  const Upstream::Identity identity = upstream_->Identify();
  fence_name_ = identity.fence_name;
  health_.Update([&](Health::Facts& facts) { facts.history_id = identity.history_id; });
  if (const Record record = Flush(); !record.start)
    StoreFirstStart(upstream_->LocateFirstStart(source_.get(), record));
  upstream_->CheckRules(source_.get(), Flush());
  const Position start = Flush().start.value().position;  // This stores the masks that matched.
  health_.Update([](Health::Facts& facts) {
    facts.start_failure.reset();
    facts.is_ready = true;
  });
  started_ = true;
  upstream_->MaintainHistory(*background_, [this] { return Flush(); });
  spdlog::info("[{}] started; its first start was at {}", settings_.name, start.Brief());
} catch (const std::exception& failure) {
  health_.Update([&](Health::Facts& facts) { facts.start_failure = ToError(failure); });
  throw;
}

void Destination::Load() {
  std::optional<Record> stored;
  control_->Run([&] { stored = ledger_.Read(); });
  Record record = stored.value_or(Record());
  const std::vector<std::string> changed_addresses = BeginRun(settings_, record);
  upstream_->Open(record, term_ && !stored);
  control_->Run([&] {
    // In a cluster even an empty record is stored: it shows that the history to come is its own.
    ledger_.Open(record, term_ != nullptr);
    source_.Resume(record);
    consumers_.set_batch_series(record.series);
    for (const auto& [id, consumer] : record.consumers) {
      if (consumer.cursor) consumers_.Start(id, consumer, record.HasClient(id) && !settings_.lazy);
    }
    loaded_ = true;
    SyncOutputs();
  });
  health_.Update([&](Health::Facts& facts) {
    facts.is_ready = settings_.lazy;
    if (term_) facts.changed_addresses = changed_addresses;
  });
  if (!term_) return;
  for (const std::string& text : changed_addresses) spdlog::warn("[{}] {}", settings_.name, text);
}

void Destination::StoreFirstStart(const Cursor& start) {
  control_->Run([&] {
    const Record saved = ledger_.Save([&](Record& next) {
      const bool is_first = !next.start && next.LiveCursors().empty();
      if (!next.start) next.start = start;
      for (auto& [id, consumer] : next.consumers) {
        if (consumer.cursor) continue;
        consumer.cursor = start;
        consumer.snapshot = settings_.initial_snapshot;
      }
      if (is_first) PlaceAllOutputs(start, next);
    });
    for (const auto& [id, consumer] : saved.consumers) {
      if (!consumers_.Find(id)) consumers_.Start(id, consumer, saved.HasClient(id));
    }
  });
}

void Destination::KeepSaving() {
  if (delivery_.stopped()) return;  // Close makes the last save.
  const Clock::TimePoint began = clock_.Now();
  bool has_saved = false;
  try {
    if (!ledger_.IsSaved()) ledger_.Save();
    has_saved = true;
    health_.Update([](Health::Facts& facts) { facts.store_failure.reset(); });
    consumers_.StartMissingReaders();
    save_retry_.Succeed();
    control_->PostWhen(
        settings_.flush_period, [this] { return !ledger_.IsSaved() || consumers_.LacksReaders(); },
        [this] { KeepSaving(); });
  } catch (const std::exception& failure) {
    if (!has_saved) {
      const Error error(TypeOf(failure),
                        fmt::format("its cursors cannot be stored: {}", failure.what()));
      health_.Update([&](Health::Facts& facts) { facts.store_failure = error; });
    }
    if (delivery_.stopped()) return;
    save_retry_.Report(KindOf(failure),
                       fmt::format("[{}] cannot {}: {}", settings_.name,
                                   has_saved ? "start" : "store its cursors", failure.what()));
    control_->Post(save_retry_.NextDelay(clock_.Now() - began), [this] { KeepSaving(); });
  }
}

void Destination::TakeEditsSoon() {
  control_->Post({}, [this] {
    try {
      if (loaded_ && !delivery_.stopped() && !ledger_.IsSaved()) ledger_.Save();
    } catch (const std::exception& failure) {  // KeepSaving will meet it again, and report it.
      spdlog::debug("[{}] cannot store its cursors: {}", settings_.name, failure.what());
    }
  });
}

Destination::Record Destination::Flush() {
  Record saved;
  control_->Run([&] { saved = ledger_.Save(); });
  return saved;
}

std::unique_ptr<stream::Consumer::Reader> Destination::StartReader(int16_t client_id,
                                                                   const ConsumerRecord& record,
                                                                   stream::Consumer& consumer) {
  const std::shared_ptr<const OutputRunner> output = outputs_.Find(client_id);
  return upstream_->StartReader(
      source_.get(), client_id, record, consumer,
      output
          ? output->SetupOfReader()
          : stream::StreamSetup{fmt::format("[{}] client {}", settings_.name, client_id), nullptr,
                                settings_.initial_snapshot.has_value(), settings_.snapshot_rate});
}

void Destination::RequireStarted() {
  delivery_.RequireLease();
  try {
    if (delivery_.stopped()) Fail(ErrorKind::kCancelled, "it is stopping");
    if (!started_) background_->Run([this] { EnsureStarted(true); });
  } catch (const std::exception& failure) {
    Fail(TypeOf(failure), "destination:{} should start first: {}", settings_.name, failure.what());
  }
}

Subscribed Destination::Subscribe(int16_t client_id, const Subscription& subscription,
                                  const tcp::Peer& peer) {
  return SubscribeAs(Delivery::Caller::kClient, client_id, subscription, peer);
}

Subscribed Destination::SubscribeAs(Delivery::Caller caller, int16_t client_id,
                                    const Subscription& subscription, const tcp::Peer& peer) {
  RequireStarted();
  // What needs the source is done on this thread, so that it holds up no other consumer.
  const Record before = Flush();
  RequireAdmission(settings_, before, client_id);
  if (subscription.resumes && !before.HasCursor(client_id)) return {.has_cursor = false};
  const auto known = before.consumers.find(client_id);
  if (known == before.consumers.end() || known->second.filter != subscription.filter)
    CheckFilter(subscription.filter);
  std::optional<Cursor> first;
  if (!before.HasCursor(client_id)) {
    first = before.BeginsAtStart(client_id) ? before.start.value()
                                            : upstream_->LocatePresent(source_.get(), before);
  }

  ConsumerRecord saved;
  control_->Run([&] {
    bool restarts = false;
    const bool is_client = caller == Delivery::Caller::kClient;
    if (is_client) RequireNoOutput(client_id);
    const auto subscribe = [&](Record& next) {
      NoteSubscriber(is_client, client_id, next);
      RequireAdmission(settings_, next, client_id);
      ConsumerRecord& consumer = next.consumers[client_id];
      restarts = ApplySubscription(subscription, consumer);
      if (consumer.cursor) return;
      if (!first) Fail(ErrorKind::kUnavailable, "client {} was removed just now", client_id);
      consumer.cursor = first;
      consumer.snapshot = settings_.initial_snapshot;
    };
    saved = ledger_.Save(subscribe).consumers.at(client_id);
    presence_.Note(client_id, peer);  // Or its first status would call it disconnected.
    const std::shared_ptr<stream::Consumer> running = consumers_.Find(client_id);
    if (restarts || !running ||
        (subscription.whole_transactions && running->buffer.IsAckedInsideTransaction())) {
      consumers_.Start(client_id, saved, true);
    } else {
      running->subscribed = true;
      running->activity.Touch();
    }
    consumers_.StartMissingReaders();
  });
  return {.filter = {settings_.filter.tables, settings_.filter.black_tables, saved.filter},
          .receipt = saved.cursor->receipt};
}

void Destination::RequireNoOutput(int16_t client_id) const {
  const std::shared_ptr<const OutputRunner> output = outputs_.Find(client_id);
  if (!output) return;
  Fail(ErrorKind::kRefused, "clientId:{} of destination:{} belongs to the output {}; use another",
       client_id, settings_.name, output->plan().settings.name);
}

void Destination::NoteRequest(int16_t client_id, const tcp::Peer& peer) {
  if (consumers_.Find(client_id)) presence_.Note(client_id, peer);
}

void Destination::CheckFilter(const std::string& filter) {
  const filter::TablePatterns patterns(filter);
  if (patterns.empty()) return;
  std::vector<tsdb::TableName> tables;
  try {
    tables = upstream_->ListTables(source_.get());
  } catch (const Error& error) {
    // A client may subscribe while the source is down; its reader reports that.
    if (error.kind() == ErrorKind::kCancelled) throw;
  }
  RefuseUselessFilter(settings_.name, patterns, upstream_->options().tables, std::move(tables));
}

void Destination::Unsubscribe(int16_t client_id) {
  control_->Run([&] {
    RequireNoOutput(client_id);
    ledger_.Save([&](Record& next) {
      if (next.HasCursor(client_id)) next.consumers.at(client_id).subscribed = false;
    });
    if (const auto running = consumers_.Find(client_id)) running->subscribed = false;
  });
}

coordinator::LeaderStatus Destination::Status() const {
  const std::shared_ptr<const Record> stored = ledger_.stored();
  std::map<int16_t, coordinator::ConsumerStatus> consumers;
  for (const auto& [id, consumer] : consumers_.All()) {
    std::optional<coordinator::ConsumerStatus> status = consumer->Status();
    if (!status) continue;
    if (!consumer->is_output) presence_.Describe(id, *status);
    if (stored->paused && status->state == coordinator::ConsumerState::kReading)
      status->state = coordinator::ConsumerState::kPaused;
    consumers[id] = *std::move(status);
  }
  outputs_.Describe(consumers);
  coordinator::LeaderStatus status = health_.Status(std::move(consumers), *stored);
  // Only the stored record tells whether a standby is the source.
  if (loaded_) status.source = source_.get().address().ToString();
  return status;
}

Report Destination::Describe() const {
  Report report{.name = settings_.name,
                .leads = true,
                .term = term_ ? term_->number() : 0,
                .status = Status(),
                .buffer = settings_.buffer,
                .drifted_tables = upstream_->drifted_tables()};
  if (loaded_) report.source = source_.get();
  const std::shared_ptr<const Record> record = report.record = ledger_.stored();
  for (const auto& [id, consumer] : consumers_.All()) {
    ConsumerReport& each = report.consumers[id] = {consumer->buffer.Read()};
    if (!record->HasCursor(id)) continue;
    const ConsumerRecord& stored = record->consumers.at(id);
    each.stored = stored.cursor->acknowledged.value_or(stored.cursor->position);
    each.needed = stored.cursor->position;
    each.snapshot = coordinator::SnapshotSummary::Of(stored);
  }
  return report;
}

void Destination::RequestStop() {
  if (stop_requested_at_) return;
  stop_requested_at_ = clock_.Now();
  delivery_.Stop();
  upstream_->RequestStop();
}

bool Destination::Close() {
  // Clients do not wait for an answer to an ack, so one that is refused would be repeated work.
  constexpr std::chrono::milliseconds kLongestDrain{500};
  constexpr std::chrono::milliseconds kDrainPoll{2};
  if (closed_cleanly_) return *closed_cleanly_;
  RequestStop();
  const auto has_lost_lead = [this] { return term_ && term_->ended(); };
  for (const auto& [id, consumer] : consumers_.All()) {
    while (!has_lost_lead() && consumer->buffer.HasOpenBatch() &&
           clock_.Now() < *stop_requested_at_ + kLongestDrain) {
      clock_.Sleep(kDrainPoll);
    }
  }

  closed_cleanly_ = false;
  control_->Run([&] {
    outputs_.Close();
    consumers_.Close();
    try {
      if (!has_lost_lead()) {
        ledger_.Save();
        closed_cleanly_ = true;
      }
    } catch (const std::exception& failure) {
      spdlog::error("[{}] cannot store its cursors: {}", settings_.name, failure.what());
    }
    ledger_.Close();
  });
  return *closed_cleanly_;
}

void Destination::Join() {
  const bool closed_cleanly = Close();
  if (std::exchange(joined_, true)) return;
  background_->Join();
  upstream_->Join();
  control_->Join();
  outputs_.Join();
  consumers_.Join();
  if (closed_cleanly && started_) upstream_->ExportToCanal(*ledger_.stored());
  spdlog::info("[{}] stopped", settings_.name);
}

}  // namespace millrace::destination
