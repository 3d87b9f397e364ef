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
  std::optional<int16_t> client_id;
};

// A client's address. It expires with its connection.
using Peer = std::weak_ptr<const std::string>;

// Served describes an answered request, for the metrics.
struct Served {
  const Request& request;
  std::chrono::nanoseconds took;  // Includes any wait for a batch.
  size_t bytes;
  int error_code;
  bool has_entries = false;
  Peer peer;
};

// ConsumerService is what the client port calls to serve consumers. destination::Registry
// implements it, and any thread may call it. It refuses a request by throwing an Error, whose text
// goes to the client with code 400.
class ConsumerService {
 public:
  virtual ~ConsumerService() = default;

  // Only these two may block, which can be for seconds, on a disk or on the source.
  virtual Subscribed Subscribe(const ConsumerId& consumer, const Subscription& subscription,
                               const Peer& peer) = 0;
  virtual void Unsubscribe(const ConsumerId& consumer) = 0;

  // Opens a batch of the entries that are ready. It may be empty.
  virtual Batch Get(const ConsumerId& consumer, int32_t fetch_size) = 0;

  // Opens a batch if a full one is ready. Otherwise `wake` is called once, from any thread, when it
  // is worth asking again, unless the caller has dropped it by then. `wake` must only post work.
  // After a rollback it is passed `superseded`. The waiting get must then get an empty batch,
  // because it came on a connection that the consumer has left.
  using Wake = std::function<void(bool superseded)>;
  virtual std::optional<Batch> GetFull(const ConsumerId& consumer, Demand demand,
                                       std::weak_ptr<Wake> wake) = 0;

  // Ignores a repeated request, and one from a consumer that did not subscribe as a copy.
  virtual void RequestRefill(const ConsumerId& consumer, Refill refill) = 0;

  // Stores `receipt` with the cursor, unless it is empty.
  virtual void Ack(const ConsumerId& consumer, int64_t batch_id, std::string_view receipt) = 0;
  // A `batch_id` of 0 means all open batches.
  virtual void Rollback(const ConsumerId& consumer, int64_t batch_id) = 0;

  virtual void Count(const Served& /*served*/) {}
};

}  // namespace millrace::tcp
