#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "coordinator/managed_store.h"
#include "server/config/configuration.h"
#include "server/destination/destination_runner.h"
#include "server/destination/report.h"
#include "server/tcp/consumer_service.h"

namespace millrace::destination {

// Registry keeps the process's destinations in step with the conf folder and the admin API's
// store, and routes each client's request to the one that it names. The `serve` command owns it.
// The methods up to Join are for that thread; any thread may call the rest. A destination that
// fails is logged, and stops no other.
class Registry : public tcp::ConsumerService {
 public:
  using Progress = std::function<void()>;  // Called after each destination.

  explicit Registry(config::Configuration configuration)
      : configuration_(std::move(configuration)) {}

  // Starts a runner for each destination. One with bad settings is logged and left out; if all have
  // them, this throws kInvalid. It throws kUnavailable if a data folder cannot be used.
  void Open(RunnerFactory make_runner, std::unique_ptr<coordinator::ManagedStore> store);
  // Starts, restarts and stops the destinations whose files were added, changed or removed.
  void Scan();
  // The same for the admin API's destinations. With `retries`, also for those that have failed
  // here. It throws what the store throws.
  void ScanManaged(bool retries);
  void PublishStatuses();
  // Writes all cursors and gives up all leads. False if a cursor could not be written.
  bool Stop(const Progress& on_progress);
  void Join(const Progress& on_progress);  // After Stop: waits for the destinations' threads.
  std::vector<Report> Describe() const;    // Any thread may call.

  // The status of a destination that this node runs, or has failed to.
  std::optional<coordinator::LeaderStatus> StatusOf(const std::string& name) const;
  void TakeEditsSoon(const std::string& name) const;

  Subscribed Subscribe(const tcp::ConsumerId& consumer, const Subscription& subscription,
                       const tcp::Peer& peer) override;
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
    bool is_managed = false;
    bool is_on_hold = false;
    bool has_files_too = false;
  };

  struct LastLoad {
    std::vector<std::string> warnings;
    std::string outputs;  // Their digests.
  };

  struct Managed {
    std::string version;
    std::optional<coordinator::ManagedDefinition> definition;  // With only its current revision.
    bool is_loaded = false;  // The last read of the store succeeded.
    bool has_failed = false;
  };

  std::map<std::string, Slot> Slots() const;
  std::map<std::string, Stamp> ReadStamps() const;
  void Start(const std::string& name);
  void StartManaged(const std::string& name, Managed& managed);
  void Run(config::Loaded<config::DestinationSettings> loaded);
  void RestoreManaged();
  void StopRunner(const std::string& name);
  std::optional<Slot> FindSlot(const std::string& name) const;
  static Report Describe(const std::string& name, const Slot& slot);
  void NoteFailure(const std::string& name, const std::exception& failure);
  void Remove(const std::string& name);
  std::shared_ptr<Destination> Find(const std::string& name) const;

  const config::Configuration configuration_;
  RunnerFactory make_runner_;
  std::map<std::string, Stamp> stamps_;  // Of the files that were acted on.
  std::unique_ptr<coordinator::ManagedStore> store_;
  std::map<std::string, Managed> managed_;
  std::map<std::string, LastLoad> last_loads_;
  bool is_restoring_ = false;
  mutable Mutex mutex_;
  std::map<std::string, Slot> slots_ GUARDED_BY(mutex_);
};

}  // namespace millrace::destination
