#pragma once

#include <stop_token>

#include "server/apply/records/record_tables.h"
#include "server/config/settings.h"

// These functions let an operator inspect and change the appliers on a target. None creates a
// table. The target's errors come out as from a TargetSession.
namespace millrace::apply {

// A PendingStatement is DDL that is held or under way.
struct PendingStatement {
  std::string id;
  bool is_held = false;
  std::string position;
  std::string text;
  std::string reason;
};

struct ApplierStatus {
  std::string name;
  std::optional<bool> is_running;  // Unknown for an applier of format 1.
  AppliedSet applied;
  std::vector<PendingStatement> statements;
};

std::vector<ApplierStatus> ListAppliers(const config::MysqlSettings& target);

// Lets a held statement run, or skips it. Returns its text; throws kRefused if none has that id.
std::string DecideStatement(const config::MysqlSettings& target, const std::string& id,
                            bool approved);

// Removes all rows of the applier of that name. Throws kRefused if there is none, or it is running.
ApplierName ForgetApplier(const config::MysqlSettings& target, const std::string& name);

// RunningLock is a named lock on the target that shows that an applier is running. Standby
// instances compete for it, so it is held while any of them runs. The `apply` command owns it, and
// one thread at a time may call it.
class RunningLock {
 public:
  // `target` must outlive it. Calls throw kCancelled after `stop`.
  RunningLock(const config::MysqlSettings& target, const std::string& record, std::stop_token stop);

  // Takes the lock if it is free, as it is after a lost connection.
  void Renew();

 private:
  const config::MysqlSettings& target_;
  const std::string lock_;  // As SQL.
  const std::stop_token stop_;
  std::unique_ptr<mysql::SqlConnection> connection_;
};

}  // namespace millrace::apply
