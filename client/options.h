#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <memory>
#include "client/unit.h"
#include "coordinator/ensemble.h"
#include "net/reloadable.h"
#include "net/tls_settings.h"
#include "proto/requests.h"

namespace millrace::client {

class Link;

// Order says which units may be handled at the same time.
enum class Order {
  kSerial,       // One transaction after another.
  kRowKey,       // Single rows; those of one key keep their order.
  kTransaction,  // Two run together only if their write sets are disjoint.
};

// Work is what one call of the handler gets. Handle the units in this order. A statement comes
// alone: all earlier units are done, and no later one has started.
struct Work {
  std::span<const Unit* const> units;
  size_t worker = 0;  // From 0; one worker's calls never overlap.
  int attempt = 1;
  // Requested when the connection or the consumer ends. A handler that then gives up must throw.
  std::stop_token stop;
};

// A handler reports failure by throwing. The same work is then tried again: without limit for an
// Error of the kind kUnavailable, and otherwise Options::retries times.
using Handler = std::function<void(const Work&)>;

// CopyHooks carry what a consumer with Options::copy and its server tell each other. Each may be
// unset, and may throw as a handler does.
struct CopyHooks {
  std::function<bool()> resumes;                         // For each subscription.
  std::function<void(const Subscribed&)> on_subscribed;  // After Options::on_connect.
  // After on_subscribed: the last number that the copy has of each origin, for Identity::first.
  std::function<std::map<std::string, uint64_t>()> reached;
  std::function<Refill()> refill;        // For each get.
  std::function<std::string()> receipt;  // For each ack.
};

// Options configures a Consumer.
struct Options {
  // Either servers, as host:port, which are tried in turn; or ZooKeeper, which names the leader and
  // lets only one of the instances with this client id consume.
  std::vector<std::string> servers;
  std::optional<coordinator::Ensemble> zookeeper;
  net::TlsSettings tls;
  std::string user;
  net::Reloadable<std::string> password;  // A string, or a way to read it at each connection.
  std::string destination = "example";
  int16_t client_id = 1001;
  std::string filter;  // Empty keeps the one in force.
  bool exact = false;  // UTC, identities, typed JSON and session variables. Canal is refused.
  bool copy = false;   // With `exact`: a table is sent again if changes cannot keep it whole.

  Order order = Order::kSerial;
  size_t workers = 8;  // kSerial uses one.
  size_t most_units_per_call = 256;
  // Replaces PrimaryKeysOf, and returns one set for each unit. It gets no unit that has a statement
  // or has spilled. It is called in stream order, on one thread, once all earlier DDL is done.
  std::function<std::vector<WriteSet>(std::span<const Unit> units)> write_sets;
  int retries = 3;
  std::chrono::milliseconds retry_delay{100};  // It doubles, up to 20 times this.

  int32_t batch_kib = 512;
  size_t gets_in_flight = 2;
  size_t queue_bytes = size_t{8} << 20;  // No more is fetched while this much waits.
  // A larger transaction spills to disk, and runs alone. One over the limit stops the consumer.
  size_t transaction_memory = size_t{32} << 20;
  uint64_t transaction_limit = uint64_t{256} << 30;
  std::filesystem::path spill_folder = "/var/tmp";

  // Called before each connection, while no handler runs. It may throw as a handler does.
  std::function<void()> on_connect;
  CopyHooks copy_hooks;                            // For `copy`.
  std::function<void(std::string_view line)> log;  // Called from any thread.
  // For the server's own outputs, in place of a connection to `servers`. `cut` ends any call.
  std::function<std::unique_ptr<Link>(const Options&, const std::stop_token& cut)> open_link;
};

}  // namespace millrace::client
