#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "proto/batch.h"
#include "proto/requests.h"
#include "proto/snapshot.h"

namespace millrace::tcp {

struct ConsumerId {
  std::string destination;
  int16_t client_id = 0;

  bool operator==(const ConsumerId&) const = default;
};

struct Request {
  std::string destination;  // As the client named it; may be empty.
  std::string_view type;    // Canal's name for it.
};

struct Served {
  const Request& request;
  std::chrono::nanoseconds took;  // With any wait.
  size_t bytes;
  int error_code;
  bool has_entries = false;
};

// What the client port serves. Any thread may call. A refusal is an Error, whose text goes to the
// client with code 400.
class ConsumerService {
 public:
  virtual ~ConsumerService() = default;

  // These two may block for seconds, on a disk or on the source.
  virtual Subscribed Subscribe(const ConsumerId& consumer, const Subscription& subscription) = 0;
  virtual void Unsubscribe(const ConsumerId& consumer) = 0;

  // The rest never block.

  // Opens a batch of what there is, which may be nothing.
  virtual Batch Get(const ConsumerId& consumer, int32_t fetch_size) = 0;

  // Opens a batch if a full one is there. If not, `wake` is called once, from any thread, when it
  // is worth asking again, unless the caller has dropped it by then. It must only post work.
  // A rollback made meanwhile passes `superseded`: the waiting get must then be answered as empty,
  // since it belongs to a connection that the consumer has left.
  using Wake = std::function<void(bool superseded)>;
  virtual std::optional<Batch> GetFull(const ConsumerId& consumer, Demand demand,
                                       std::weak_ptr<Wake> wake) = 0;

  // Only a copy's request counts, and only once.
  virtual void RequestRefill(const ConsumerId& consumer, Refill refill) = 0;

  // A receipt that is not empty is kept with the cursor.
  virtual void Ack(const ConsumerId& consumer, int64_t batch_id, std::string_view receipt) = 0;
  // 0 stands for all open batches.
  virtual void Rollback(const ConsumerId& consumer, int64_t batch_id) = 0;

  virtual void Count(const Served& /*served*/) {}
};

}  // namespace millrace::tcp
