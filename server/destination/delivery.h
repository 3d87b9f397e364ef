#pragma once

#include "coordinator/term.h"
#include "server/destination/consumer_set.h"
#include "server/destination/health.h"

namespace millrace::destination {

// Delivery answers consumers' gets, acks and rollbacks from their buffers, for as long as this node
// holds the lease. The Destination owns it. Any thread may call, and no call blocks. The requests
// have the contracts of tcp::ConsumerService, and throw an Error whose text goes to the client.
class Delivery {
 public:
  // `term` is null on a single node. The references must outlive it.
  Delivery(const std::string& name, const coordinator::Term* term, const ConsumerSet& consumers,
           const Health& health)
      : name_(name), term_(term), consumers_(consumers), health_(health) {}

  enum class Caller { kClient, kOutput };

  Batch Get(int16_t client_id, int32_t fetch_size);
  std::optional<Batch> GetFull(int16_t client_id, Demand demand,
                               std::weak_ptr<stream::EntryBuffer::Wake> wake,
                               Caller caller = Caller::kClient);
  void Ack(int16_t client_id, int64_t batch_id, std::string_view receipt = {},
           Caller caller = Caller::kClient);
  void Rollback(int16_t client_id, int64_t batch_id, Caller caller = Caller::kClient);

  // Throws unless that caller has subscribed. The call counts as a sign of its life.
  std::shared_ptr<stream::Consumer> RequireConsumer(int16_t client_id,
                                                    Caller caller = Caller::kClient);
  coordinator::Gate RequireLease() const;  // Throws kUnavailable once another node may lead.

  // Makes each waiting get ask again. Call it when the term's gate or the health has changed.
  void WakeWaitingGets();

  // Gets are empty from now on, while acks are still taken.
  void Stop();
  bool stopped() const { return stopped_; }
  // While it is paused, gets find nothing.
  void SetPaused(bool paused);

 private:
  bool MayDeliver() const;  // It is false during a pause, and throws if gets are to fail.

  const std::string& name_;
  const coordinator::Term* const term_;
  const ConsumerSet& consumers_;
  const Health& health_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> paused_ = false;
};

}  // namespace millrace::destination
