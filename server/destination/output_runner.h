#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "base/mutex.h"
#include "base/retry.h"
#include "server/destination/delivery.h"
#include "server/output/output.h"

namespace millrace::destination {

// OutputRunner is the thread that runs one output with fixed settings, and is that output's Host.
// It first has the output given a cursor, even if it is paused or has an obstacle, so that it
// begins where it was added. The OutputSet owns it. Any thread may call the const methods.
class OutputRunner : private output::Host {
 public:
  // Owner is the destination. Its calls may wait for the source and the cursor store.
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void PlaceOutput(const config::OutputSettings& output) = 0;
    virtual Subscribed SubscribeOutput(const config::OutputSettings& output, bool resumes) = 0;
    virtual uint64_t RestartOutput(int16_t client_id) = 0;
    virtual bool SetRowAside(const config::OutputSettings& output, const BadRow& row) = 0;
    virtual std::string FenceName(const config::OutputSettings& output) const = 0;
    virtual output::CopyStart StartOfCopy(const config::OutputSettings& output) const = 0;
    virtual std::vector<tsdb::TableName> ListTables(const config::OutputSettings& output) = 0;
    virtual const config::MysqlSettings& source() const = 0;
    virtual bool IsOutput(int16_t client_id) const = 0;
    virtual void Resign() = 0;
  };

  struct Plan {
    config::OutputSettings settings;
    bool paused = false;
    std::string conflict;  // See ConflictOf. With one, it leaves the consumer alone.
  };

  // The references must outlive it, and any reader that it sets up.
  OutputRunner(Plan plan, output::Output::Context context, Owner& owner, Delivery& delivery);

  void Start();  // Throws kUnavailable if the thread cannot start, and may then be called again.
  bool started() const { return thread_.joinable(); }
  void RetryNow() { retry_.Hurry(); }
  void Drain() { draining_ = true; }  // The output gets no more batches.
  void RequestStop() { stop_.request_stop(); }
  bool finished() const { return !started() || finished_; }
  void Join() { thread_ = {}; }  // After RequestStop.

  const Plan& plan() const { return plan_; }
  stream::StreamSetup SetupOfReader() const;
  // Completes the status that the output's consumer has given.
  void Describe(coordinator::ConsumerStatus& status) const;

 private:
  void Run();
  void ShowRefusal(const std::exception* failure);
  int16_t id() const { return plan_.settings.client_id; }
  std::shared_ptr<stream::Consumer> consumer() {
    return delivery_.RequireConsumer(id(), Delivery::Caller::kOutput);
  }

  Subscribed Subscribe(bool resumes) override;
  std::optional<Batch> Get(Demand demand, std::weak_ptr<stream::EntryBuffer::Wake> wake) override;
  void Ack(int64_t batch_id, std::string_view receipt) override;
  void Rollback() override { delivery_.Rollback(id(), 0, Delivery::Caller::kOutput); }
  void RequestRefill(Refill refill) override {
    consumer()->snapshot_requests.SetRefill(std::move(refill));
  }
  bool Release(int64_t batch_id) override { return consumer()->buffer.Release(batch_id); }
  void AckReleased() override;
  uint64_t Restart() override { return owner_.RestartOutput(id()); }
  output::CopyStart StartOfCopy() const override { return owner_.StartOfCopy(plan_.settings); }
  std::vector<tsdb::TableName> ListTables() override;
  const config::MysqlSettings& source() const override { return owner_.source(); }
  bool IsOutput(int16_t client_id) const override { return owner_.IsOutput(client_id); }
  void RequireLease() const override { delivery_.RequireLease(); }
  std::string FenceName() const override { return owner_.FenceName(plan_.settings); }
  void Resign() override { owner_.Resign(); }

  Plan plan_;
  const std::string destination_;
  Owner& owner_;
  Delivery& delivery_;
  std::string obstacle_;
  std::unique_ptr<output::Output> output_;  // Null if it is paused, or has an obstacle.
  Retry retry_;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> finished_ = false;
  std::stop_source stop_;

  mutable Mutex mutex_;
  std::optional<Error> refusal_ GUARDED_BY(mutex_);  // Why the destination does not admit it.
  std::jthread thread_;
};

}  // namespace millrace::destination
