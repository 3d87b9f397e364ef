#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "base/wakeup.h"
#include "coordinator/ensemble.h"
#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// ZooKeeper is the ZkClient for a real ensemble. A cluster node, a command or a client's discovery
// owns it, and any thread may call it. It connects in the background, and the first call after a
// session has expired opens a new one. Calls throw kUnavailable at once while it is not connected,
// and kRefused if access is denied, a path is invalid or a write is too large.
class ZooKeeper final : public ZkClient {
 public:
  explicit ZooKeeper(Ensemble ensemble);
  ~ZooKeeper() override;  // Ends the session, and so removes its ephemeral nodes.

  // Throws kUnavailable if it is not connected within `patience`.
  void WaitUntilConnected(std::chrono::milliseconds patience);
  // Notifies `wakeup` when a watched node below `folder` changes, and when the session changes.
  void Listen(const std::string& folder, std::weak_ptr<Wakeup> wakeup);

  Time Now() const override;
  ZkSession session() const override;
  std::optional<Znode> Get(const std::string& path, Watch watch) override;
  std::vector<std::string> Children(const std::string& path) override;
  std::optional<size_t> Commit(const std::vector<Op>& ops) override;

 private:
  class Handle;
  struct Listener {
    std::string prefix;
    std::weak_ptr<Wakeup> wakeup;
  };

  std::shared_ptr<Handle> Connected();
  void Notify(std::string_view path);  // An empty path notifies all listeners.
  void CreateChroot(Handle& handle);
  std::optional<size_t> Send(Handle& handle, const std::string& root, const std::vector<Op>& ops);
  [[noreturn]] void FailCall(int code, const std::string& path) const;

  const Ensemble ensemble_;
  Mutex opening_mutex_ ACQUIRED_BEFORE(mutex_);  // Held while names are resolved.
  mutable Mutex mutex_;
  std::vector<Listener> listeners_ GUARDED_BY(mutex_);
  std::shared_ptr<Handle> handle_ GUARDED_BY(mutex_);
};

}  // namespace millrace::coordinator
