#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/mutex.h"
#include "server/mysql/sql_connection.h"

namespace millrace::apply {

// RunSessions tells the sessions of this run of an applier from those that were abandoned on the
// target. A machine that freezes or loses power closes no connection, so the target would keep
// their locks for hours. The AppliedLog owns it, and any thread may call it.
class RunSessions {
 public:
  // `applier` is the same for each run.
  explicit RunSessions(const std::string& applier);

  // Marks the session as the applier's. Call it before the session takes a lock.
  void Add(mysql::SqlConnection& sql);
  // Ends the marked sessions that this run does not have open, but only if all of them have been
  // idle for a while. That is then the same as the death of their process, which is always safe.
  // An account sees and ends its own sessions without any privilege.
  void EndAbandoned(mysql::SqlConnection& sql);

 private:
  const std::string prefix_;  // A mark is a named lock: this, and then the connection's id.
  Mutex mutex_;
  std::map<std::weak_ptr<const void>, std::string, std::owner_less<>> ids_ GUARDED_BY(mutex_);
};

}  // namespace millrace::apply
