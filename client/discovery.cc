#include "client/discovery.h"

#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <thread>

#include "base/error.h"
#include "base/mutex.h"
#include "base/threads.h"
#include "coordinator/zk_paths.h"
#include "coordinator/zookeeper.h"

namespace millrace::client {
namespace {

using coordinator::Op;
using coordinator::Watch;
using coordinator::Znode;

class ServerList : public Discovery {
 public:
  explicit ServerList(const std::vector<std::string>& servers) : servers_(servers) {}

  Choice Choose() override { return {servers_[tries_++ % servers_.size()]}; }
  bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) override {
    return SleepFor(stop, time / servers_.size());
  }

 private:
  const std::vector<std::string>& servers_;
  size_t tries_ = 0;
};

// ClusterWatch follows the leader's node, and takes part in Canal's election among the clients.
class ClusterWatch : public Discovery {
 public:
  explicit ClusterWatch(const Options& options)
      : options_(options), paths_(options.destination), zk_(*options.zookeeper) {
    zk_.Listen(paths_.root(), changed_);
    thread_ = StartThread([this](const std::stop_token& stop) { Run(stop); });
  }

  Choice Choose() override {
    const MutexLock lock(mutex_);
    if (obstacle_) throw Error(*obstacle_);
    return {leader_.first, revoke_.get_token()};
  }
  bool Pause(const std::stop_token& stop, std::chrono::milliseconds time) override {
    return news_.WaitFor(stop, time);
  }

 private:
  using Leader = std::pair<std::string, int64_t>;  // Its address and session.

  static constexpr std::chrono::seconds kPollInterval{1};

  void Run(const std::stop_token& stop) {
    do {
      try {
        RequireTurn(stop);
        const std::optional<Znode> running = zk_.Get(paths_.running(), Watch::kYes);
        const std::string address =
            running ? coordinator::Running::Parse(running->data).address : "";
        if (address.empty()) {
          // A leader that gives up the lead ends its connections itself, so do not revoke it.
          Publish(leader(), Error(ErrorKind::kUnavailable, "the destination has no leader"));
        } else {
          Publish({address, running->owner}, std::nullopt);
        }
      } catch (const Error& error) {
        Publish({}, error);
      }
    } while (changed_->WaitFor(stop, kPollInterval));
  }

  Leader leader() {
    const MutexLock lock(mutex_);
    return leader_;
  }

  void Publish(Leader leader, std::optional<Error> obstacle) {
    const MutexLock lock(mutex_);
    const bool is_news = leader != leader_ || obstacle.has_value() != obstacle_.has_value();
    if (leader != leader_) std::exchange(revoke_, {}).request_stop();
    leader_ = std::move(leader);
    obstacle_ = std::move(obstacle);
    if (is_news) news_.Notify();
  }

  void RequireTurn(const std::stop_token& stop) {
    const std::string folder = paths_.consumer(options_.client_id);
    const std::string path = folder + "/running";
    std::optional<Znode> holder = zk_.Get(path, Watch::kYes);
    if (!holder) {
      Publish({}, Error(ErrorKind::kUnavailable, "it waits for its turn"));
      if (!zk_.Get(paths_.root(), Watch::kNo)) {
        Fail(ErrorKind::kUnavailable, "ZooKeeper has no destination {}", options_.destination);
      }
      coordinator::CreatePath(zk_, folder, coordinator::Others::kAddAndDeleteChildren);
      zk_.Commit({{Op::Kind::kCreateEphemeral, path, OwnText()}});
      holder = zk_.Get(path, Watch::kYes);
    }
    const auto running = coordinator::Running::Parse(holder.value_or(Znode()).data);
    if (!holder || holder->owner != zk_.session().id) {
      Fail(ErrorKind::kUnavailable, "it stands by; {} consumes", running.address);
    }
    if (running.active) return;
    const Error released(ErrorKind::kUnavailable, "it was asked to stand by");
    Publish({}, released);
    // Wait for running handlers to end, and then for another instance to take the turn.
    SleepFor(stop, kPollInterval);
    zk_.Commit({{Op::Kind::kDelete, path, "", holder->version}});
    SleepFor(stop, kPollInterval);
    throw Error(released);
  }

  // Canal's clients tell themselves apart by the address.
  std::string OwnText() const {
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    return nlohmann::json{{"active", true},
                          {"address", fmt::format("{}:{}", host.data(), ::getpid())},
                          {"clientId", options_.client_id}}
        .dump();
  }

  const Options& options_;
  const coordinator::ZkPaths paths_;
  const std::shared_ptr<Wakeup> changed_ = std::make_shared<Wakeup>();
  Wakeup news_;
  coordinator::ZooKeeper zk_;
  Mutex mutex_;
  Leader leader_ GUARDED_BY(mutex_);
  std::optional<Error> obstacle_ GUARDED_BY(mutex_) = Error(ErrorKind::kUnavailable,
                                                            "it is connecting to ZooKeeper");
  std::stop_source revoke_ GUARDED_BY(mutex_);
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Discovery> Discovery::For(const Options& options) {
  if (options.zookeeper) return std::make_unique<ClusterWatch>(options);
  return std::make_unique<ServerList>(options.servers);
}

}  // namespace millrace::client
