#pragma once

#include <functional>
#include <utility>

#include "base/error.h"
#include "tests/support/fake_ensemble.h"

namespace millrace::testing {

// One process's client of a FakeEnsemble, with the faults of a real one. For one thread.
class FakeZkClient : public coordinator::ZkClient {
 public:
  using Op = coordinator::Op;
  using Time = coordinator::Time;

  enum class Link {
    kUp,
    kBroken,  // The client knows at once.
    kSilent,  // It takes itself for connected until a call fails.
  };
  enum class Leg { kRequest, kAnswer };

  // Runs while a message travels, and may drive other clients and the clock. False loses the
  // message. `ops` is empty for a read.
  std::function<bool(Leg leg, const std::vector<Op>& ops)> in_transit;
  // Runs at the instant when a commit has been made.
  std::function<void(const std::vector<Op>& ops)> on_commit;

  // `ensemble` must outlive its calls. The session stays, as a killed process's does.
  explicit FakeZkClient(FakeEnsemble& ensemble)
      : ensemble_(ensemble), id_(ensemble.Open()), seen_(ensemble.zxid()) {}

  // The client learns of an expiry only when the link is up again.
  void SetLink(Link link) {
    link_ = link;
    if (link == Link::kBroken) SetConnected(false);
    UpdatePinging();
  }
  // A frozen process sends no pings and learns nothing.
  void SetFrozen(bool frozen) {
    frozen_ = frozen;
    UpdatePinging();
  }
  // A lagging server shows nothing new until it answers one of this client's commits.
  void SetLagging(bool lagging) {
    CatchUp();
    lagging_ = lagging;
  }
  bool frozen() const { return frozen_; }
  int stale_reads() const { return stale_reads_; }

  // Lets the client's own thread run. True if a watch has fired or the session has changed since.
  bool Poll() {
    if (link_ == Link::kUp && !frozen_ && Reconnect()) {
      CatchUp();
      woken_ |= std::erase_if(watches_, [this](const auto& watch) {
                  return ensemble_.LastChange(watch.first, seen_) > watch.second;
                }) > 0;
    }
    return std::exchange(woken_, false);
  }

  Time Now() const override { return ensemble_.now(); }
  coordinator::ZkSession session() const override {
    return {id_, connected_, FakeEnsemble::kTimeout};
  }

  std::optional<coordinator::Znode> Get(const std::string& path,
                                        coordinator::Watch watch) override {
    const int64_t session = Send({});
    if (watch == coordinator::Watch::kYes) watches_.try_emplace(path, seen_);
    if (lagging_ && ensemble_.LastChange(path, INT64_MAX) > seen_) ++stale_reads_;
    const coordinator::Znode* found = ensemble_.Find(path, seen_);
    auto node = found != nullptr ? std::optional(*found) : std::nullopt;
    Receive(session, {});
    return node;
  }

  std::vector<std::string> Children(const std::string& path) override {
    const int64_t session = Send({});
    std::vector<std::string> names = ensemble_.Children(path, seen_);
    Receive(session, {});
    return names;
  }

  std::optional<size_t> Commit(const std::vector<Op>& ops) override {
    const int64_t session = Send(ops);
    const std::optional<size_t> failed = ensemble_.Commit(session, ops);
    const int64_t zxid = ensemble_.zxid();
    if (!failed && on_commit) on_commit(ops);
    Receive(session, ops);
    seen_ = std::max(seen_, zxid);
    return failed;
  }

 private:
  void UpdatePinging() { ensemble_.SetPinging(id_, link_ == Link::kUp && !frozen_); }
  void SetConnected(bool connected) { woken_ |= std::exchange(connected_, connected) != connected; }
  void CatchUp() {
    if (!lagging_) seen_ = ensemble_.zxid();
  }

  // False if it has no session.
  bool Reconnect() {
    const bool alive = ensemble_.IsAlive(id_);
    if (alive && !connected_) ensemble_.Hear(id_);
    if (!alive && std::exchange(id_, 0) != 0) {
      watches_.clear();
      woken_ = true;
    }
    SetConnected(alive);
    return alive;
  }

  [[noreturn]] void LoseConnection() {
    SetConnected(false);
    Fail(ErrorKind::kUnavailable, "cannot reach ZooKeeper");
  }

  // Gives the session in which the request arrives. The caller may have been held up before it
  // took the connection, so that can be a later one than it has seen.
  int64_t Send(const std::vector<Op>& ops) {
    if ((in_transit && !in_transit(Leg::kRequest, ops)) || link_ != Link::kUp) LoseConnection();
    if (id_ == 0) {
      seen_ = id_ = ensemble_.Open();
      LoseConnection();  // It connects in the background.
    }
    if (!Reconnect()) LoseConnection();
    ensemble_.Hear(id_);
    CatchUp();
    return id_;
  }

  // An answer that has arrived is returned however late the caller wakes.
  void Receive(int64_t session, const std::vector<Op>& ops) {
    if (!in_transit || in_transit(Leg::kAnswer, ops)) return;
    if (session == id_) LoseConnection();
    Fail(ErrorKind::kUnavailable, "the session has expired");
  }

  FakeEnsemble& ensemble_;
  int64_t id_;
  int64_t seen_;  // The zxid that reads show; it never goes back.
  Link link_ = Link::kUp;
  bool connected_ = true;
  bool frozen_ = false;
  bool lagging_ = false;
  bool woken_ = false;
  int stale_reads_ = 0;
  std::map<std::string, int64_t> watches_;  // With the zxid at which each was set.
};

}  // namespace millrace::testing
