#pragma once

#include <algorithm>
#include <map>

#include "coordinator/zk_client.h"

namespace millrace::testing {

// ZooKeeper's servers and the clock, in memory. It keeps every state that the tree has had, by
// zxid, so that a client can read from a follower that lags. For one thread.
class FakeEnsemble {
 public:
  using Op = coordinator::Op;
  using Time = coordinator::Time;
  using Znode = coordinator::Znode;

  static constexpr std::chrono::milliseconds kTimeout{6000};

  Time now() const { return now_; }
  int64_t zxid() const { return zxid_; }

  // Sessions expire exactly a timeout after they were last heard, the soonest that is allowed.
  void Advance(Time time) {
    constexpr Time kPing = kTimeout / 3;
    now_ += time;
    for (auto next = sessions_.begin(); next != sessions_.end();) {
      auto& [id, session] = *next++;
      if (session.pings) session.heard += (now_ - session.heard) / kPing * kPing;
      if (now_ >= session.heard + kTimeout) Close(id);
    }
  }

  int64_t Open() { return sessions_.emplace(++zxid_, Session{now_}).first->first; }
  bool IsAlive(int64_t session) const { return sessions_.contains(session); }
  void Hear(int64_t session) { sessions_.at(session).heard = now_; }
  void SetPinging(int64_t session, bool pings) {
    if (IsAlive(session)) sessions_.at(session).pings = pings;
  }
  void Close(int64_t session) {
    sessions_.erase(session);
    ++zxid_;
    for (auto& [path, states] : nodes_) {
      const Znode* node = Find(path);
      if (node != nullptr && node->owner == session) states.push_back({zxid_, std::nullopt});
    }
  }

  // Null if it is missing. Valid until the next change.
  const Znode* Find(const std::string& path, int64_t as_of = INT64_MAX) const {
    const State* state = StateOf(path, as_of);
    return state != nullptr && state->node ? &*state->node : nullptr;
  }

  int64_t LastChange(const std::string& path, int64_t as_of) const {
    const State* state = StateOf(path, as_of);
    return state != nullptr ? state->zxid : 0;
  }

  std::vector<std::string> Children(const std::string& path, int64_t as_of = INT64_MAX) const {
    const std::string prefix = path + "/";
    std::vector<std::string> names;
    for (auto each = nodes_.lower_bound(prefix);
         each != nodes_.end() && each->first.starts_with(prefix); ++each) {
      if (each->first.find('/', prefix.size()) == std::string::npos && Find(each->first, as_of)) {
        names.push_back(each->first.substr(prefix.size()));
      }
    }
    return names;
  }

  // As ZkClient::Commit.
  std::optional<size_t> Commit(int64_t session, const std::vector<Op>& ops) {
    ++zxid_;
    for (size_t i = 0; i < ops.size(); ++i) {
      if (Apply(session, ops[i])) continue;
      for (size_t made = 0; made < i; ++made) {
        if (ops[made].kind != Op::Kind::kCheck) nodes_.at(ops[made].path).pop_back();
      }
      return i;
    }
    return std::nullopt;
  }

  // As a person would with a shell: sets a node, or creates it and its ancestors as lasting ones.
  void Put(const std::string& path, const std::string& data) {
    const std::string parent = ParentOf(path);
    if (!parent.empty() && !Find(parent)) Put(parent, "");
    Commit(0, {{Find(path) ? Op::Kind::kSet : Op::Kind::kCreate, path, data}});
  }
  bool Delete(const std::string& path) { return !Commit(0, {{Op::Kind::kDelete, path}}); }

 private:
  struct Session {
    Time heard;
    bool pings = true;
  };
  struct State {
    int64_t zxid;
    std::optional<Znode> node;
  };

  static std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

  const State* StateOf(const std::string& path, int64_t as_of) const {
    const auto found = nodes_.find(path);
    if (found == nodes_.end()) return nullptr;
    const auto state = std::find_if(found->second.rbegin(), found->second.rend(),
                                    [as_of](const State& each) { return each.zxid <= as_of; });
    return state == found->second.rend() ? nullptr : &*state;
  }

  bool Apply(int64_t session, const Op& op) {
    const Znode* old = Find(op.path);
    std::optional<Znode> next;
    if (op.kind == Op::Kind::kCreate || op.kind == Op::Kind::kCreateEphemeral) {
      const std::string parent = ParentOf(op.path);
      if (old != nullptr || (!parent.empty() && !Find(parent))) return false;
      next = {op.data, 0, op.kind == Op::Kind::kCreate ? 0 : session};
    } else if (old == nullptr || (op.version != Op::kAnyVersion && op.version != old->version) ||
               (op.kind == Op::Kind::kDelete && !Children(op.path).empty())) {
      return false;
    } else if (op.kind == Op::Kind::kSet) {
      next = {op.data, old->version + 1, old->owner};
    }
    if (op.kind != Op::Kind::kCheck) nodes_[op.path].push_back({zxid_, std::move(next)});
    return true;
  }

  Time now_ = std::chrono::hours(1);
  int64_t zxid_ = 0;
  std::map<int64_t, Session> sessions_;
  std::map<std::string, std::vector<State>> nodes_;
};

}  // namespace millrace::testing
