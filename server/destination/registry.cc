#include "server/destination/registry.h"

#include <spdlog/spdlog.h>

#include "server/destination/destination.h"

namespace millrace::destination {
namespace {

// A file is read only once it has stayed the same for this long. An editor may be halfway through
// writing it, and half a filter would skip tables.
constexpr std::chrono::milliseconds kSettleTime{250};

}  // namespace

void Registry::Open(RunnerFactory make_runner) {
  make_runner_ = std::move(make_runner);
  stamps_ = ReadStamps();
  size_t failed = 0;
  for (const auto& [name, stamp] : stamps_) {
    try {
      Start(name);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid || ++failed == stamps_.size()) {
        Fail(error.type(), "[{}] {}", name, error.what());
      }
      NoteFailure(name, error);
    }
  }
  if (stamps_.empty()) spdlog::warn("there is no destination yet");
}

std::map<std::string, Registry::Stamp> Registry::ReadStamps() const {
  std::map<std::string, Stamp> stamps;
  for (const std::string& name : configuration_.DestinationNames()) {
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
      // What may heal is tried again by the next scan.
      if (KindOf(failure) == ErrorKind::kUnavailable) stamps_[name] = {};
    }
  }
}

void Registry::Start(const std::string& name) {
  config::Loaded<config::DestinationSettings> loaded = configuration_.LoadDestination(name);
  RequireValid(loaded.settings);  // Bad settings leave the old ones running.
  for (const std::string& warning : loaded.warnings) spdlog::warn("[{}] {}", name, warning);
  std::shared_ptr<DestinationRunner> old;
  {
    const MutexLock lock(mutex_);
    old = slots_[name].runner;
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

std::vector<Report> Registry::Describe() const {
  std::vector<Report> reports;
  for (const auto& [name, slot] : Slots()) {
    const std::shared_ptr<Destination> destination = slot.runner ? slot.runner->Current() : nullptr;
    Report& report = reports.emplace_back(destination ? destination->Describe() : Report{name});
    report.traffic = slot.traffic;
    if (!destination)
      report.status.state = slot.runner ? coordinator::DestinationState::kStandby
                                        : coordinator::DestinationState::kBlocked;
    if (!slot.runner) report.status.problem = slot.failure;
    if (slot.runner && !slot.failure.empty())
      report.status.warnings.push_back("it keeps its old settings: " + slot.failure.reason);
  }
  return reports;
}

// Only configured names are counted, or any client could create any number of metrics.
void Registry::Count(const tcp::Served& served) {
  const MutexLock lock(mutex_);
  const auto found = slots_.find(served.request.destination);
  if (found == slots_.end()) return;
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
    reason = runner ? "this node stands by" : "the server's log gives the reason";
  }
  Fail(ErrorKind::kInvalid, "destination:{} should start first: {}", name, reason);
}

Subscribed Registry::Subscribe(const tcp::ConsumerId& consumer, const Subscription& subscription) {
  return Find(consumer.destination)->Subscribe(consumer.client_id, subscription);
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
