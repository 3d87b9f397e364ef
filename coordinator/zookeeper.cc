#include "coordinator/zookeeper.h"

#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/error.h"
#include "base/threads.h"

namespace millrace::coordinator {
namespace {

// ZooKeeper drops the connection of a client that sends over 1 MiB at once.
constexpr size_t kMostRequestBytes = 1'000'000;
// An ensemble that has lost its data neither takes an old session back nor calls it expired.
constexpr int kTimeoutsBeforeGivingUp = 10;

class AccessLists {
 public:
  explicit AccessLists(const Ensemble& ensemble) : is_open_(ensemble.user.empty()) {
    const std::array rights = {ZOO_PERM_READ, ZOO_PERM_READ | ZOO_PERM_CREATE,
                               ZOO_PERM_READ | ZOO_PERM_CREATE | ZOO_PERM_DELETE};
    for (size_t i = 0; i < rights.size(); ++i) {
      items_[i] = {ACL{ZOO_PERM_ALL, ZOO_AUTH_IDS}, ACL{rights[i], ZOO_ANYONE_ID_UNSAFE}};
      lists_[i] = {ensemble.is_private ? 1 : 2, items_[i].data()};
    }
  }

  const ACL_vector* For(Others others) const {
    return is_open_ ? &ZOO_OPEN_ACL_UNSAFE : &lists_[static_cast<size_t>(others)];
  }

 private:
  bool is_open_;
  std::array<std::array<ACL, 2>, 3> items_{};
  std::array<ACL_vector, 3> lists_{};
};

zoo_op_t ToRequest(const Op& op, const std::string& path, const AccessLists& access) {
  const char* data = op.data.empty() ? nullptr : op.data.data();
  const int size = op.data.empty() ? -1 : static_cast<int>(op.data.size());
  zoo_op_t request{};
  switch (op.kind) {
    case Op::Kind::kCheck:
      zoo_check_op_init(&request, path.c_str(), op.version);
      break;
    case Op::Kind::kCreate:
    case Op::Kind::kCreateEphemeral:
      zoo_create_op_init(&request, path.c_str(), data, size, access.For(op.others),
                         op.kind == Op::Kind::kCreate ? ZOO_PERSISTENT : ZOO_EPHEMERAL, nullptr, 0);
      break;
    case Op::Kind::kSet:
      zoo_set_op_init(&request, path.c_str(), data, size, op.version, nullptr);
      break;
    case Op::Kind::kDelete:
      zoo_delete_op_init(&request, path.c_str(), op.version);
      break;
  }
  return request;
}

}  // namespace

// One session of the C client.
class ZooKeeper::Handle {
 public:
  explicit Handle(ZooKeeper& owner) : owner_(owner), changed_at_(owner.Now()) {
    const Ensemble& ensemble = owner.ensemble_;
    // The C client aborts the process if it cannot start its two threads.
    const ThreadTurn turn = RequireSpareThreads(2);
    client_ = zookeeper_init(ensemble.hosts.c_str(), &OnEvent,
                             static_cast<int>(ensemble.session_timeout.count()), nullptr, this, 0);
    if (client_ == nullptr) {
      Fail({ErrorKind::kUnavailable, Cause::kZooKeeper},
           "no host of ZooKeeper at {} can be resolved", ensemble.hosts);
    }
    // By default the client resolves the names before every request, and stalls whenever DNS does.
    zoo_set_servers_resolution_delay(client_, -1);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { zookeeper_close(client_); }

  zhandle_t* get() const { return client_; }

  ZkSession session() const {
    const MutexLock lock(mutex_);
    return session_;
  }

  bool IsSpent() const {
    const MutexLock lock(mutex_);
    const Time patience = kTimeoutsBeforeGivingUp * owner_.ensemble_.session_timeout;
    return expired_ || (!session_.connected && owner_.Now() - changed_at_ > patience);
  }

 private:
  // The client refuses credentials between two attempts to connect, so they are given once it has
  // connected. It repeats them on each later connection.
  bool LogIn(zhandle_t* client) {
    const Ensemble& ensemble = owner_.ensemble_;
    if (logged_in_ || ensemble.user.empty()) return true;
    const std::string login = ensemble.user + ":" + ensemble.password;
    logged_in_ = zoo_add_auth(client, "digest", login.data(), static_cast<int>(login.size()),
                              nullptr, nullptr) == ZOK;
    return logged_in_;
  }

  static void OnEvent(zhandle_t* client, int type, int state, const char* path, void* context) {
    Handle& self = *static_cast<Handle*>(context);
    if (type != ZOO_SESSION_EVENT) return self.owner_.Notify(path);
    const bool connected = state == ZOO_CONNECTED_STATE && self.LogIn(client);
    {
      const MutexLock lock(self.mutex_);
      if (std::exchange(self.session_.connected, connected)) self.changed_at_ = self.owner_.Now();
      if (connected) {
        self.session_.id = zoo_client_id(client)->client_id;
        self.session_.timeout = std::chrono::milliseconds(zoo_recv_timeout(client));
      } else if (state == ZOO_EXPIRED_SESSION_STATE || state == ZOO_AUTH_FAILED_STATE) {
        self.session_.id = 0;
        self.expired_ = true;
      }
    }
    self.owner_.Notify("");
  }

  ZooKeeper& owner_;
  zhandle_t* client_ = nullptr;
  bool logged_in_ = false;  // For the client's event thread alone.
  mutable Mutex mutex_;
  ZkSession session_ GUARDED_BY(mutex_);
  Time changed_at_ GUARDED_BY(mutex_);
  bool expired_ GUARDED_BY(mutex_) = false;
};

ZooKeeper::ZooKeeper(Ensemble ensemble) : ensemble_(std::move(ensemble)) {
  zoo_set_debug_level(ZooLogLevel{});  // Its own log would repeat what our errors say.
}

ZooKeeper::~ZooKeeper() { handle_.reset(); }

Time ZooKeeper::Now() const {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

ZkSession ZooKeeper::session() const {
  const MutexLock lock(mutex_);
  return handle_ ? handle_->session() : ZkSession();
}

void ZooKeeper::Listen(const std::string& folder, std::weak_ptr<Wakeup> wakeup) {
  const MutexLock lock(mutex_);
  std::erase_if(listeners_, [](const Listener& listener) { return listener.wakeup.expired(); });
  listeners_.push_back({ensemble_.chroot + folder + "/", std::move(wakeup)});
}

void ZooKeeper::Notify(std::string_view path) {
  const MutexLock lock(mutex_);
  for (const Listener& listener : listeners_) {
    if (!path.empty() && !path.starts_with(listener.prefix)) continue;
    if (const std::shared_ptr<Wakeup> wakeup = listener.wakeup.lock()) wakeup->Notify();
  }
}

void ZooKeeper::WaitUntilConnected(std::chrono::milliseconds patience) {
  const auto wakeup = std::make_shared<Wakeup>();
  Listen("", wakeup);
  for (const Time deadline = Now() + patience;; wakeup->WaitFor({}, deadline - Now())) {
    try {
      Connected();
      return;
    } catch (const Error&) {
      if (Now() >= deadline) throw;
    }
  }
}

std::shared_ptr<ZooKeeper::Handle> ZooKeeper::Connected() {
  const MutexLock opening(opening_mutex_);
  MutexLock lock(mutex_);
  const std::shared_ptr<Handle> old = handle_;  // It is closed outside the lock.
  lock.unlock();
  const auto handle = old && !old->IsSpent() ? old : std::make_shared<Handle>(*this);
  lock.lock();
  handle_ = handle;
  lock.unlock();
  if (!handle->session().connected) FailCall(ZCONNECTIONLOSS, "");
  return handle;
}

void ZooKeeper::FailCall(int code, const std::string& path) const {
  if (code == ZNOAUTH || code == ZAUTHFAILED || code == ZINVALIDACL) {
    Fail({ErrorKind::kRefused, Cause::kZooKeeper},
         "ZooKeeper denies access to {}; check millrace.zookeeper.user and "
         "millrace.zookeeper.password",
         path);
  }
  if (code == ZBADARGUMENTS)
    Fail({ErrorKind::kRefused, Cause::kZooKeeper}, "ZooKeeper does not take the path {}", path);
  Fail({ErrorKind::kUnavailable, Cause::kZooKeeper}, "cannot reach ZooKeeper at {}: {}",
       ensemble_.hosts, zerror(code));
}

std::optional<Znode> ZooKeeper::Get(const std::string& path, Watch watch) {
  const std::shared_ptr<Handle> handle = Connected();
  const std::string full = ensemble_.chroot + path;
  std::string data(4096, '\0');
  while (true) {
    Stat stat{};
    int size = static_cast<int>(data.size());
    int code =
        zoo_get(handle->get(), full.c_str(), watch == Watch::kYes, data.data(), &size, &stat);
    if (code == ZNONODE && watch == Watch::kYes) {
      // A get cannot watch a missing node.
      code = zoo_exists(handle->get(), full.c_str(), 1, &stat);
      if (code == ZOK) continue;
    }
    if (code == ZNONODE) return std::nullopt;
    if (code != ZOK) FailCall(code, full);
    const bool is_whole = static_cast<size_t>(stat.dataLength) <= data.size();
    data.resize(stat.dataLength);
    if (is_whole) return Znode{std::move(data), stat.version, stat.ephemeralOwner};
  }
}

std::vector<std::string> ZooKeeper::Children(const std::string& path) {
  const std::string full = ensemble_.chroot + path;
  String_vector names{};
  const int code = zoo_get_children(Connected()->get(), full.c_str(), 0, &names);
  if (code == ZNONODE) return {};
  if (code != ZOK) FailCall(code, full);
  std::vector<std::string> children(names.data, names.data + names.count);
  deallocate_String_vector(&names);
  std::ranges::sort(children);
  return children;
}

std::optional<size_t> ZooKeeper::Commit(const std::vector<Op>& ops) {
  const std::shared_ptr<Handle> handle = Connected();
  if (ops.front().kind == Op::Kind::kCreate && ops.front().path.rfind('/') == 0) {
    CreateChroot(*handle);
  }
  return Send(*handle, ensemble_.chroot, ops);
}

void ZooKeeper::CreateChroot(Handle& handle) {
  for (size_t end = 0; end < ensemble_.chroot.size();) {
    end = ensemble_.chroot.find('/', end + 1);
    const std::string path = ensemble_.chroot.substr(0, end);
    // Under a parent that we may not write, creating an existing node is denied, so look first.
    if (zoo_exists(handle.get(), path.c_str(), 0, nullptr) == ZOK) continue;
    Send(handle, "", {{Op::Kind::kCreate, path}});
  }
}

std::optional<size_t> ZooKeeper::Send(Handle& handle, const std::string& root,
                                      const std::vector<Op>& ops) {
  const AccessLists access(ensemble_);
  std::vector<std::string> paths;
  paths.reserve(ops.size());
  std::vector<zoo_op_t> requests;
  size_t bytes = 0;
  for (const Op& op : ops) {
    requests.push_back(ToRequest(op, paths.emplace_back(root + op.path), access));
    bytes += paths.back().size() + op.data.size();
  }
  if (bytes > kMostRequestBytes) {
    Fail({ErrorKind::kRefused, Cause::kZooKeeper},
         "a write of {} bytes is over ZooKeeper's limit of 1 MB", bytes);
  }
  std::vector<zoo_op_result_t> results(ops.size());
  const int code =
      zoo_multi(handle.get(), static_cast<int>(ops.size()), requests.data(), results.data());
  if (code == ZOK) return std::nullopt;
  const size_t failed = std::ranges::find(results, code, &zoo_op_result_t::err) - results.begin();
  if (code == ZNONODE || code == ZNODEEXISTS || code == ZBADVERSION || code == ZNOTEMPTY) {
    return failed;
  }
  FailCall(code, paths[std::min(failed, paths.size() - 1)]);
}

}  // namespace millrace::coordinator
