#pragma once

#include "server/destination/active_source.h"
#include "server/destination/checked_settings.h"
#include "server/destination/output_set.h"
#include "server/destination/presence.h"
#include "server/destination/report.h"
#include "server/destination/upstream.h"

namespace millrace::destination {

// Destination starts and stops the parts that serve one named source, and admits its consumers. A
// DestinationRunner owns it, for as long as this node has the right to run it. Any thread may call.
// It starts by itself; a failure to start or to store cursors shows in Status, and is tried again.
//
// It has no lock. Every change to the record or to the set of consumers is a task of the control
// executor, which waits only for the cursor store. What waits for the source or the schema history
// runs on the background executor or on the caller's thread, so that it never holds up a save.
class Destination : private OutputRunner::Owner {
 public:
  struct Dependencies {
    Clock& clock;
    std::unique_ptr<Executor> control;
    std::unique_ptr<Executor> background;
    std::unique_ptr<coordinator::CursorStore> cursors;
    std::function<std::unique_ptr<Upstream>(const config::DestinationSettings&)> make_upstream;
    std::shared_ptr<coordinator::Term> term;  // Null on a single node.
    std::vector<std::string> outdated_nodes;  // See SetOutdatedNodes.
  };

  // Throws kInvalid for bad settings, and kUnavailable if a thread cannot start.
  Destination(config::DestinationSettings settings, Dependencies dependencies);
  // The same, with the real clock, threads and source.
  static std::shared_ptr<Destination> Start(config::DestinationSettings settings,
                                            std::unique_ptr<coordinator::CursorStore> cursors,
                                            std::shared_ptr<coordinator::Term> term,
                                            std::vector<std::string> outdated_nodes = {});
  ~Destination() override { Join(); }

  // These two block, and their changes are durable when they return.
  Subscribed Subscribe(int16_t client_id, const Subscription& subscription,
                       const tcp::Peer& peer = {});
  void Unsubscribe(int16_t client_id);
  Delivery& delivery() { return delivery_; }

  // These four do not wait.
  void NoteRequest(int16_t client_id, const tcp::Peer& peer);
  // Takes in the outputs and the revision of `settings`, and disturbs no other consumer.
  void SetOutputs(const config::DestinationSettings& settings);
  // While there are candidates that would not run an output, no new one begins.
  void SetOutdatedNodes(std::vector<std::string> addresses);
  void TakeEditsSoon();  // Without waiting for the flush period.

  coordinator::LeaderStatus Status() const;
  Report Describe() const;

  // Stopping has three steps, for one thread. Each takes the earlier ones if need be.
  // Hands out no more batches.
  void RequestStop();
  // Waits briefly for the open batches' acks, and saves the cursors a last time. Returns false if
  // that failed. Nothing is served from then on.
  bool Close();
  // Waits for all threads.
  void Join();

 private:
  using Record = coordinator::DestinationRecord;

  // These run on the background executor. On a single node, the constructor tries Load first.
  void KeepStarting();
  void EnsureStarted(bool even_if_lazy);
  void Load();
  void StoreFirstStart(const Cursor& start);
  // These run on the control executor.
  void KeepSaving();
  void SyncOutputs();
  void PlaceAllOutputs(const Cursor& start, Record& record);

  // These run on an output's threads; destination_outputs.cc has them, and the above two.
  void PlaceOutput(const config::OutputSettings& output) override;
  Subscribed SubscribeOutput(const config::OutputSettings& output, bool resumes) override;
  uint64_t RestartOutput(int16_t client_id) override;
  bool SetRowAside(const config::OutputSettings& output, const BadRow& row) override;
  std::string FenceName(const config::OutputSettings& output) const override;
  output::CopyStart StartOfCopy(const config::OutputSettings& output) const override;
  std::vector<tsdb::TableName> ListTables(const config::OutputSettings& output) override;
  const config::MysqlSettings& source() const override { return source_.get(); }
  bool IsOutput(int16_t client_id) const override { return outputs_.Find(client_id) != nullptr; }
  void Resign() override { term_->End(); }

  void RequireStarted();
  void RequireNoOutput(int16_t client_id) const;
  Subscribed SubscribeAs(Delivery::Caller caller, int16_t client_id,
                         const Subscription& subscription, const tcp::Peer& peer = {});

  Record Flush();
  void CheckFilter(const std::string& filter);
  std::unique_ptr<stream::Consumer::Reader> StartReader(int16_t client_id,
                                                        const coordinator::ConsumerRecord& record,
                                                        stream::Consumer& consumer);

  const config::DestinationSettings settings_;
  Clock& clock_;
  const std::shared_ptr<coordinator::Term> term_;
  const std::unique_ptr<Executor> control_;
  const std::unique_ptr<Executor> background_;
  const std::unique_ptr<Upstream> upstream_;
  Health health_;
  ConsumerSet consumers_{settings_, clock_, std::bind_front(&Destination::StartReader, this),
                         std::bind_front(&Destination::IsOutput, this)};
  CursorLedger ledger_;
  Delivery delivery_{settings_.name, term_.get(), consumers_, health_};
  ActiveSource source_{settings_, *control_, ledger_, consumers_, health_, delivery_};
  OutputSet outputs_{
      settings_,  output::Output::Context::Of(settings_, term_ ? term_->number() : 0),
      clock_,     *this,
      consumers_, delivery_};
  Presence presence_;
  // These two are the control executor's.
  std::optional<config::DestinationSettings>
      unnoted_;  // What SetOutputs has brought, until it is stored.
  bool syncs_soon_ = false;

  Retry start_retry_;
  Retry save_retry_;
  std::string fence_name_;  // It is set before `started_`.
  std::atomic<bool> loaded_ = false;
  std::atomic<bool> started_ = false;
  std::optional<Clock::TimePoint> stop_requested_at_;
  std::optional<bool> closed_cleanly_;
  bool joined_ = false;
};

}  // namespace millrace::destination
