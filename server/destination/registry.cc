#include "server/destination/registry.h"

#include <spdlog/spdlog.h>

#include "server/destination/destination.h"

namespace millrace::destination {
namespace {

// A file is read only once it has stayed the same for this long. An editor may be halfway through
// writing it, and half a filter would skip tables.
constexpr std::chrono::milliseconds kSettleTime{250};

constexpr const char* kFilesIgnored =
    "it belongs to the admin API, so this node's files of that name are ignored";

std::string DigestOfOutputs(const config::DestinationSettings& settings) {
  std::string digest;
  for (const auto& [name, output] : settings.outputs) digest += output.digest;
  return digest;
}

}  // namespace

void Registry::Open(RunnerFactory make_runner, std::unique_ptr<coordinator::ManagedStore> store) {
  make_runner_ = std::move(make_runner);
  store_ = std::move(store);
  try {
    ScanManaged(false);
  } catch (const Error& error) {  // ZooKeeper may not be connected yet. The next scan reports it.
    spdlog::debug("cannot list the admin API's destinations: {}", error.what());
  }
  stamps_ = ReadStamps();
  size_t failed = 0;
  for (auto& [name, stamp] : stamps_) {
    try {
      Start(name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid || (++failed == stamps_.size() && managed_.empty())) {
        Fail(error.type(), "[{}] {}", name, error.what());
      }
      NoteFailure(name, error);
      stamp = {};
    }
  }
  if (stamps_.empty() && managed_.empty()) spdlog::warn("there is no destination yet");
}

std::map<std::string, Registry::Stamp> Registry::ReadStamps() const {
  std::map<std::string, Stamp> stamps;
  for (const std::string& name : configuration_.DestinationNames()) {
    if (managed_.contains(name)) continue;
    const std::filesystem::path file = configuration_.InstanceFile(name);
    std::error_code missing;  // A missing file has a stamp too.
    stamps[name] = {std::filesystem::last_write_time(file, missing),
                    std::filesystem::file_size(file, missing)};
  }
  return stamps;
}

void Registry::Scan() {
  const std::map<std::string, Stamp> first = ReadStamps();
  if (first == stamps_) return;
  std::this_thread::sleep_for(kSettleTime);
  const std::map<std::string, Stamp> second = ReadStamps();

  std::erase_if(stamps_, [&](const auto& known) {
    if (first.contains(known.first) || second.contains(known.first)) return false;
    Remove(known.first);
    return true;
  });
  for (const auto& [name, stamp] : second) {
    const auto holds = [&](const std::map<std::string, Stamp>& stamps) {
      return stamps.contains(name) && stamps.at(name) == stamp;
    };
    if (!holds(first) || holds(stamps_)) continue;
    stamps_[name] = stamp;
    try {
      Start(name);
    } catch (const std::exception& failure) {
      NoteFailure(name, failure);
      stamps_[name] = {};  // The next scan tries again, since a secret that it lacks may arrive.
    }
  }
}

void Registry::ScanManaged(bool retries) {
  const std::optional<coordinator::ManagedStore::Versions> versions = store_->List();
  if (!versions || is_restoring_) return RestoreManaged();
  std::erase_if(managed_, [&](const auto& known) {
    if (versions->contains(known.first)) return false;
    Remove(known.first);
    return true;
  });
  const std::vector<std::string> of_files =
      retries ? configuration_.DestinationNames() : std::vector<std::string>();
  for (const auto& [name, version] : *versions) {
    if (retries) {
      const MutexLock lock(mutex_);
      if (slots_.contains(name))
        slots_[name].has_files_too = std::ranges::count(of_files, name) > 0;
    }
    Managed& managed = managed_[name];
    if (managed.version == version && !(retries && managed.has_failed)) continue;
    try {
      StartManaged(name, managed);
    } catch (const std::exception& failure) {
      if (KindOf(failure) == ErrorKind::kUnavailable && !managed.is_loaded) throw;
      managed.has_failed = true;
      // A node delivers by the current revision, or not at all.
      StopRunner(name);
      NoteFailure(name, failure);
    }
    managed.version = version;
  }
}

void Registry::StartManaged(const std::string& name, Managed& managed) {
  const bool had_files = stamps_.erase(name) > 0;
  if (!managed.definition &&
      (had_files || std::ranges::count(configuration_.DestinationNames(), name) > 0))
    spdlog::warn("[{}] {}", name, kFilesIgnored);
  {
    const MutexLock lock(mutex_);
    slots_[name].is_managed = true;
  }
  managed.is_loaded = false;
  managed.definition = store_->Load(name);
  managed.is_loaded = true;
  managed.has_failed = false;
  if (managed.definition)
    managed.definition->revisions = {coordinator::Revision(managed.definition->current())};
  const bool runs = managed.definition && managed.definition->should_run();
  {
    const MutexLock lock(mutex_);
    slots_[name].is_on_hold = !runs;
  }
  if (!runs) return StopRunner(name);
  const coordinator::Revision& current = managed.definition->current();
  auto loaded = configuration_.LoadManaged(name, current.properties, current.number, false);
  RequireValid(loaded.settings);
  for (const auto& [key, output] : loaded.settings.outputs)
    managed.has_failed |= !output.obstacle.empty();
  Run(std::move(loaded));
}

// Only a store that has lost its data lacks its list, and the nodes' memory is then the last copy.
void Registry::RestoreManaged() {
  is_restoring_ = true;
  for (const auto& [name, managed] : managed_) {
    if (!managed.definition) continue;
    spdlog::warn("[{}] its definition has been lost, and is stored again from this node's memory",
                 name);
    store_->Edit(name, [&known = managed.definition](auto& stored) {
      if (!stored) stored = known;
    });
  }
  is_restoring_ = false;
}

void Registry::PublishStatuses() {
  for (const auto& [name, slot] : Slots()) {
    if (slot.runner) slot.runner->PublishStatus();
  }
}

void Registry::Start(const std::string& name) {
  config::Loaded<config::DestinationSettings> loaded = configuration_.LoadDestination(name);
  // Bad settings leave the old ones running.
  RequireValid(loaded.settings);
  RequireValidOutputs(loaded.settings);
  Run(std::move(loaded));
}

void Registry::StopRunner(const std::string& name) {
  MutexLock lock(mutex_);
  const std::shared_ptr<DestinationRunner> runner = std::move(slots_[name].runner);
  lock.unlock();
  if (runner) runner->Join();
}

void Registry::Run(config::Loaded<config::DestinationSettings> loaded) {
  const std::string name = loaded.settings.name;
  const LastLoad last =
      std::exchange(last_loads_[name], {loaded.warnings, DigestOfOutputs(loaded.settings)});
  if (last.warnings != loaded.warnings) {
    for (const std::string& warning : loaded.warnings) spdlog::warn("[{}] {}", name, warning);
  }
  std::shared_ptr<DestinationRunner> old;
  {
    const MutexLock lock(mutex_);
    old = slots_[name].runner;
  }
  // Some failures last until a restart, and saving the file unchanged is a way to ask for one.
  const std::shared_ptr<Destination> running =
      old && loaded.settings.revision == 0 ? old->Current() : nullptr;
  const bool is_blocked = running && last.outputs == last_loads_[name].outputs &&
                          running->Status().state == coordinator::DestinationState::kBlocked;
  if (old && !is_blocked && old->Update(loaded.settings)) {
    const MutexLock lock(mutex_);
    slots_[name].failure = {};
    return;
  }
  // Until the new runner is there, clients find the old buffers closed and empty.
  if (old) old->Join();
  try {
    std::shared_ptr<DestinationRunner> runner = make_runner_(std::move(loaded.settings));
    const MutexLock lock(mutex_);
    slots_[name].runner = std::move(runner);
    slots_[name].failure = {};
  } catch (...) {
    const MutexLock lock(mutex_);
    slots_[name].runner.reset();
    throw;
  }
}

void Registry::NoteFailure(const std::string& name, const std::exception& failure) {
  const MutexLock lock(mutex_);
  Slot& slot = slots_[name];
  if (std::exchange(slot.failure, coordinator::Problem::Of(failure)).reason == failure.what())
    return;
  spdlog::error("[{}] {}: {}", name, slot.runner ? "keeps its old settings" : "cannot start",
                failure.what());
}

void Registry::Remove(const std::string& name) {
  MutexLock lock(mutex_);
  const std::shared_ptr<DestinationRunner> runner = slots_[name].runner;
  slots_.erase(name);
  lock.unlock();
  last_loads_.erase(name);
  if (runner) runner->Join();
}

bool Registry::Stop(const Progress& on_progress) {
  const std::map<std::string, Slot> slots = Slots();
  for (const auto& [name, slot] : slots) {
    if (slot.runner) slot.runner->RequestStop();
  }
  bool saved = true;
  for (const auto& [name, slot] : slots) {
    if (slot.runner) saved &= slot.runner->Close();
    on_progress();
  }
  return saved;
}

void Registry::Join(const Progress& on_progress) {
  for (const auto& [name, slot] : Slots()) {
    if (slot.runner) slot.runner->Join();
    on_progress();
  }
}

std::map<std::string, Registry::Slot> Registry::Slots() const {
  const MutexLock lock(mutex_);
  return slots_;
}

Report Registry::Describe(const std::string& name, const Slot& slot) {
  using enum coordinator::DestinationState;
  const std::shared_ptr<Destination> destination = slot.runner ? slot.runner->Current() : nullptr;
  Report report = destination ? destination->Describe() : Report{name};
  report.traffic = slot.traffic;
  report.is_managed = slot.is_managed;
  if (!destination) {
    const bool has_failed = !slot.runner && !slot.failure.empty() && !slot.is_on_hold;
    report.status.state = slot.runner       ? kStandby
                          : has_failed      ? kBlocked
                          : slot.is_on_hold ? kPaused
                                            : kStarting;
    if (has_failed) report.status.problem = slot.failure;
  }
  if (slot.runner && !slot.failure.empty())
    report.status.warnings.push_back("it keeps its old settings: " + slot.failure.reason);
  if (slot.has_files_too) report.status.warnings.emplace_back(kFilesIgnored);
  return report;
}

std::vector<Report> Registry::Describe() const {
  std::vector<Report> reports;
  for (const auto& [name, slot] : Slots()) reports.push_back(Describe(name, slot));
  return reports;
}

std::optional<Registry::Slot> Registry::FindSlot(const std::string& name) const {
  const MutexLock lock(mutex_);
  const auto found = slots_.find(name);
  return found != slots_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<coordinator::LeaderStatus> Registry::StatusOf(const std::string& name) const {
  const std::optional<Slot> slot = FindSlot(name);
  return slot ? std::optional(Describe(name, *slot).status) : std::nullopt;
}

void Registry::TakeEditsSoon(const std::string& name) const {
  const std::optional<Slot> slot = FindSlot(name);
  if (const auto destination = slot && slot->runner ? slot->runner->Current() : nullptr)
    destination->TakeEditsSoon();
}

// Only configured names are counted, or any client could create any number of metrics.
void Registry::Count(const tcp::Served& served) {
  const MutexLock lock(mutex_);
  const auto found = slots_.find(served.request.destination);
  if (found == slots_.end()) return;
  if (const auto& runner = found->second.runner; runner && served.request.client_id) {
    if (const auto destination = runner->Current())
      destination->NoteRequest(*served.request.client_id, served.peer);
  }
  Traffic& traffic = found->second.traffic;
  if (served.error_code != 0) {
    ++traffic.errors[served.error_code];
  } else if (served.request.type == "GET" && !served.has_entries) {
    ++traffic.empty_batches;
  } else {
    ++traffic.packets[served.request.type];
  }
  traffic.bytes += served.bytes;
  const double took = std::chrono::duration<double, std::milli>(served.took).count();
  ++traffic.latencies[std::ranges::lower_bound(Traffic::kLatencyBoundsMs, took) -
                      Traffic::kLatencyBoundsMs.begin()];
  traffic.latency_sum_ms += took;
}

std::shared_ptr<Destination> Registry::Find(const std::string& name) const {
  const MutexLock lock(mutex_);
  const auto found = slots_.find(name);
  const char* reason = "there is none of that name";
  if (found != slots_.end()) {
    const std::shared_ptr<DestinationRunner>& runner = found->second.runner;
    if (std::shared_ptr<Destination> destination = runner ? runner->Current() : nullptr)
      return destination;
    reason = runner                          ? "this node stands by"
             : found->second.is_on_hold      ? "it is paused"
             : found->second.failure.empty() ? "it is starting"
                                             : "the server's log gives the reason";
  }
  Fail(ErrorKind::kInvalid, "destination:{} should start first: {}", name, reason);
}

Subscribed Registry::Subscribe(const tcp::ConsumerId& consumer, const Subscription& subscription,
                               const tcp::Peer& peer) {
  return Find(consumer.destination)->Subscribe(consumer.client_id, subscription, peer);
}

void Registry::Unsubscribe(const tcp::ConsumerId& consumer) {
  Find(consumer.destination)->Unsubscribe(consumer.client_id);
}

Batch Registry::Get(const tcp::ConsumerId& consumer, int32_t fetch_size) {
  return Find(consumer.destination)->delivery().Get(consumer.client_id, fetch_size);
}

std::optional<Batch> Registry::GetFull(const tcp::ConsumerId& consumer, Demand demand,
                                       std::weak_ptr<Wake> wake) {
  return Find(consumer.destination)
      ->delivery()
      .GetFull(consumer.client_id, demand, std::move(wake));
}

void Registry::RequestRefill(const tcp::ConsumerId& consumer, Refill refill) {
  Find(consumer.destination)
      ->delivery()
      .RequireConsumer(consumer.client_id)
      ->snapshot_requests.SetRefill(std::move(refill));
}

void Registry::Ack(const tcp::ConsumerId& consumer, int64_t batch_id, std::string_view receipt) {
  Find(consumer.destination)->delivery().Ack(consumer.client_id, batch_id, receipt);
}

void Registry::Rollback(const tcp::ConsumerId& consumer, int64_t batch_id) {
  Find(consumer.destination)->delivery().Rollback(consumer.client_id, batch_id);
}

}  // namespace millrace::destination
