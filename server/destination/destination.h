#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "coordinator/cursor_store.h"
#include "coordinator/term.h"
#include "server/destination/checked_settings.h"
#include "server/destination/consumers.h"
#include "server/destination/history_maintenance.h"
#include "server/destination/report.h"
#include "server/failover/source_watch.h"
#include "server/output/publisher.h"

namespace millrace::destination {

// One named source with its consumers, for as long as this node has the right to run it. It starts
// by itself, trying until it can, and writes the cursors every flush period. Any thread may call.
class Destination : private failover::SourceWatch::Host {
 public:
  // `term` is null on a single node. Throws kInvalid for bad settings.
  Destination(config::DestinationSettings settings,
              std::unique_ptr<coordinator::CursorStore> cursors,
              std::shared_ptr<coordinator::Term> term);
  ~Destination() override;

  // These two block; their changes are durable when they return.
  Subscribed Subscribe(int16_t client_id, const Subscription& subscription);
  void Unsubscribe(int16_t client_id);

  // These never block, and have the contracts of tcp::ConsumerService.
  Batch Get(int16_t client_id, int32_t fetch_size);
  std::optional<Batch> GetFull(int16_t client_id, Demand demand,
                               std::weak_ptr<stream::EntryBuffer::Wake> wake);
  void RequestRefill(int16_t client_id, Refill refill);
  void Ack(int16_t client_id, int64_t batch_id, std::string_view receipt = {});
  void Rollback(int16_t client_id, int64_t batch_id);
  void WakeWaitingGets();  // To be called when the term's gate has changed.
  coordinator::LeaderStatus Status() const;
  Report Describe() const;

  // The three steps of stopping, for one thread. Each makes the earlier ones if need be.

  // Hands out no more batches.
  void RequestStop();
  // Waits briefly for the open batches' acks, and writes the cursors a last time. False if that
  // failed. Nothing is served from then on.
  bool Close();
  // Waits for all threads.
  void Join();

 private:
  using Change = std::function<void(coordinator::DestinationRecord&)>;

  // In starting.cc.
  void Load();
  void EnsureStarted(bool even_if_lazy);
  void StoreFirstStart(const coordinator::DestinationRecord& record);

  // In destination.cc: storing and stopping.
  void Supervise();
  void StoreCursors();
  void StartStream(int16_t client_id, const coordinator::ConsumerRecord& record, bool active);
  // Stores the current cursors together with a change. If that fails, the change is not made.
  // Gives nothing if an operator's edit has to be taken in first.
  std::optional<coordinator::DestinationRecord> TrySave(const Change& change = {});
  // These two take edits in. The first is for the holder of `change_mutex_`, the second for others.
  coordinator::DestinationRecord Save(const Change& change = {});
  coordinator::DestinationRecord Flush();
  bool IsSaved();  // It does not wait, and is false in doubt.
  void NoteSaved(coordinator::DestinationRecord record);
  void TakeEdits();
  void LeaveDefinitionsForCanal();

  const config::MysqlSettings& CurrentSource() override { return *source_; }
  std::vector<Cursor> CursorsToServe() override;
  GtidSet WaivedGtids() override;
  void SwitchSource(const config::MysqlSettings& source) override;
  void OnFindings(failover::SourceWatch::Findings findings) override;

  // In requests.cc: what consumers ask for.
  void RefuseUselessFilter(const std::string& filter);
  void RequireAdmission(const coordinator::DestinationRecord& record, int16_t client_id) const;
  Cursor FirstCursorOf(const coordinator::DestinationRecord& record, int16_t client_id);
  coordinator::Gate RequireLease() const;
  bool MayDeliver() const;  // False for a pause; throws if gets are to fail.
  std::shared_ptr<stream::Feed> RequireFeed(int16_t client_id);  // Counts as a sign of life.

  // In publishing.cc.
  class Outlet;
  void StartPublishing();

  const config::DestinationSettings settings_;
  const std::shared_ptr<coordinator::Term> term_;
  std::atomic<const config::MysqlSettings*> source_ = &settings_.source;
  std::stop_source stop_;
  std::optional<std::chrono::steady_clock::time_point> stop_requested_at_;
  std::optional<bool> closed_cleanly_;
  bool joined_ = false;

  // Held for a whole start, which only those that need it wait for. Taken first.
  std::mutex start_mutex_;
  // Held while the record and the streams are changed together, and never across a call to the
  // source or the TSDB. Taken second.
  std::mutex change_mutex_;
  binlog::DecodeOptions options_;
  std::optional<history::SchemaHistory> schemas_;
  stream::EntryBuffer::NextBatchId next_batch_id_;
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> started_ = false;
  std::unique_ptr<failover::SourceWatch> watch_;

  std::mutex save_mutex_;  // Taken third.
  bool saves_ = true;      // Until it is closed; a successor may own the record from then on.
  const std::unique_ptr<coordinator::CursorStore> cursors_;
  coordinator::DestinationRecord saved_;
  std::optional<uint64_t> saved_revision_;

  std::unique_ptr<output::Publisher::Host> outlet_;
  const std::unique_ptr<output::Publisher> publisher_ =
      PublisherOf(settings_, term_ ? term_->number() : 0);
  Consumers consumers_{settings_};

  mutable std::mutex mutex_;  // Never held for long.
  std::optional<Error> start_failure_;
  std::optional<Error> store_failure_;
  bool incomplete_ = false;
  std::string history_id_;
  std::string fence_name_;
  std::map<int16_t, coordinator::ConsumerRecord> stored_;
  std::vector<std::string> drift_;
  failover::SourceWatch::Findings findings_;
  std::unique_ptr<HistoryMaintenance> maintenance_;

  std::jthread supervisor_;
};

}  // namespace millrace::destination
