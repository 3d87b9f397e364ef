#pragma once

#include <stop_token>

#include "server/apply/ddl/ddl_scope.h"
#include "server/apply/records/applied_log.h"

namespace millrace::apply {

// DdlPolicy tells which DDL runs without approval: what only adds, what loses no data, or all.
enum class DdlPolicy { kAdditive, kLossless, kAll };

// DdlApplier runs each of the source's DDL statements on the target once, or holds it for an
// operator. DDL cannot share a transaction with its record, so its state is kept in
// millrace_apply.statements. The Applier owns it, and one worker at a time calls it. A statement
// that the target refuses is held; other errors come out as from a TargetSession.
class DdlApplier {
 public:
  // The references must outlive it.
  DdlApplier(config::MysqlSettings target, const Mapping& mapping, const AppliedLog& applied_log,
             DdlPolicy policy);

  // Blocks until the statement is done or skipped; throws kCancelled after `stop`. `id` must be the
  // same whenever this statement is delivered.
  void Apply(const client::Entry& entry, const std::string& id, const std::stop_token& stop);
  // Asks an operator to approve `what`, an action of the applier's own, as Apply does for DDL.
  // Returns true once it is approved, or at once under kAll, and false once it is skipped.
  bool Ask(const client::Entry& entry, const std::string& id, const std::string& what,
           const std::string& reason, const std::stop_token& stop);
  // The id of a part, which must be below kMostDdlParts. Part 0 has the statement's own id.
  static std::string IdOfPart(const std::string& id, size_t part);
  // SQL that deletes the statement's state, for the transaction that records its unit as applied.
  std::string ForgetSql(const std::string& id) const;
  // The target's settings, with a timeout that suits DDL.
  const config::MysqlSettings& target() const { return target_; }
  bool paused() const { return paused_; }  // Any thread may call.

 private:
  struct Status {
    DdlState state = DdlState::kNew;
    std::string reason;
    std::string fingerprint;

    bool operator==(const Status&) const = default;
  };

  // Runs `step`, and again after each decision of an operator, until the state is not kWaiting.
  Status Settle(const client::Entry& entry, const std::string& id, const std::string& text,
                const std::stop_token& stop,
                const std::function<Status(mysql::SqlConnection&, Status)>& step);
  Status Step(mysql::SqlConnection& sql, const client::Entry& entry, const DdlPlan& plan,
              const std::string& id, Status status);
  // Why the statement needs an operator; empty if it does not.
  std::string Objection(mysql::SqlConnection& sql, const client::Entry& entry,
                        const DdlPlan& plan) const;
  // `updates` run in the same transaction.
  void Store(mysql::SqlConnection& sql, const client::Entry& entry, const std::string& text,
             const std::string& id, const Status& status,
             const std::vector<std::string>& updates = {}) const;
  std::string WhereId(const std::string& id) const;

  config::MysqlSettings target_;
  const Mapping& mapping_;
  const AppliedLog& applied_log_;
  const DdlPolicy policy_;
  std::atomic<bool> paused_ = false;
};

}  // namespace millrace::apply
