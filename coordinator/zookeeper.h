#pragma once

#include <memory>
#include <vector>

#include "base/mutex.h"
#include "base/wakeup.h"
#include "coordinator/ensemble.h"
#include "coordinator/zk_client.h"

namespace millrace::coordinator {

// A real ensemble. It connects in the background, and the first call after a session has expired
// opens a new one. While it is not connected, calls fail at once.
class ZooKeeper final : public ZkClient {
 public:
  explicit ZooKeeper(Ensemble ensemble);
  ~ZooKeeper() override;  // Ends the session, and so removes its ephemeral nodes.

  // Throws kUnavailable if that takes longer.
  void WaitUntilConnected(std::chrono::milliseconds patience);
  // Notifies when a watched node below `folder` changes, and when the session does.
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
  void Notify(std::string_view path);  // An empty path concerns all.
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
