#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "server/config/configuration.h"
#include "server/destination/destination_runner.h"
#include "server/destination/report.h"
#include "server/tcp/consumer_service.h"

namespace millrace::destination {

// Registry keeps the process's destinations in step with the conf folder, and routes each client's
// request to the one that it names. The `serve` command owns it. Open, Scan, Stop and Join are for
// that thread; any thread may call the rest. A destination that fails is logged, and stops no
// other.
class Registry : public tcp::ConsumerService {
 public:
  using Progress = std::function<void()>;  // Called after each destination.

  explicit Registry(config::Configuration configuration)
      : configuration_(std::move(configuration)) {}

  // Starts a runner for each destination. One with bad settings is logged and left out; if all have
  // them, this throws kInvalid. It throws kUnavailable if a data folder cannot be used.
  void Open(RunnerFactory make_runner);
  // Starts, restarts and stops the destinations whose files were added, changed or removed.
  void Scan();
  // Writes all cursors and gives up all leads. False if a cursor could not be written.
  bool Stop(const Progress& on_progress);
  void Join(const Progress& on_progress);  // After Stop: waits for the destinations' threads.
  std::vector<Report> Describe() const;    // Any thread may call.

  Subscribed Subscribe(const tcp::ConsumerId& consumer, const Subscription& subscription) override;
  void Unsubscribe(const tcp::ConsumerId& consumer) override;
  Batch Get(const tcp::ConsumerId& consumer, int32_t fetch_size) override;
  std::optional<Batch> GetFull(const tcp::ConsumerId& consumer, Demand demand,
                               std::weak_ptr<Wake> wake) override;
  void RequestRefill(const tcp::ConsumerId& consumer, Refill refill) override;
  void Ack(const tcp::ConsumerId& consumer, int64_t batch_id, std::string_view receipt) override;
  void Rollback(const tcp::ConsumerId& consumer, int64_t batch_id) override;
  void Count(const tcp::Served& served) override;

 private:
  // A file has changed if its time or its size has.
  using Stamp = std::pair<std::filesystem::file_time_type, uintmax_t>;

  struct Slot {
    std::shared_ptr<DestinationRunner> runner;  // Null if it could not be made.
    coordinator::Problem failure;
    Traffic traffic;
  };

  std::map<std::string, Slot> Slots() const;
  std::map<std::string, Stamp> ReadStamps() const;
  void Start(const std::string& name);
  void NoteFailure(const std::string& name, const std::exception& failure);
  void Remove(const std::string& name);
  std::shared_ptr<Destination> Find(const std::string& name) const;

  const config::Configuration configuration_;
  RunnerFactory make_runner_;
  std::map<std::string, Stamp> stamps_;  // Of the files that were acted on.
  mutable Mutex mutex_;
  std::map<std::string, Slot> slots_ GUARDED_BY(mutex_);
};

}  // namespace millrace::destination
