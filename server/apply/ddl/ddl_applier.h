#pragma once

#include <stop_token>

#include "server/apply/ddl/ddl_scope.h"
#include "server/apply/records/applied_log.h"

namespace millrace::apply {

// What runs without approval: what only adds, what loses no data, or all.
enum class DdlPolicy { kAdditive, kLossless, kAll };

// Runs the source's DDL on the target, once each, or holds it for an operator. A statement cannot
// share a transaction with its record, so its state is kept in millrace_apply.statements.
class DdlApplier {
 public:
  // The references must outlive it.
  DdlApplier(config::MysqlSettings target, const Mapping& mapping, const AppliedLog& applied_log,
             DdlPolicy policy);

  // Returns when it is done or skipped; throws kCancelled at `stop`. `id` must be the same whenever
  // this statement comes. For one thread at a time.
  void Apply(const client::Entry& entry, const std::string& id, const std::stop_token& stop);
  // Holds `what`, which is no statement of the source's, for an operator as Apply holds one.
  // Returns true once it is approved, or at once under kAll, and false once it is skipped.
  bool Ask(const client::Entry& entry, const std::string& id, const std::string& what,
           const std::string& reason, const std::stop_token& stop);
  // For a part below kMostDdlParts. The first has the statement's own id.
  static std::string IdOfPart(const std::string& id, size_t part);
  // For the transaction that records its unit as applied.
  std::string ForgetSql(const std::string& id) const;
  bool paused() const { return paused_; }  // Any thread may call.

 private:
  struct Status {
    DdlState state = DdlState::kNew;
    std::string reason;
    std::string fingerprint;

    bool operator==(const Status&) const = default;
  };

  // Repeats `step` after each decision of an operator, until its status is not waiting.
  Status Settle(const client::Entry& entry, const std::string& id, const std::string& text,
                const std::stop_token& stop,
                const std::function<Status(mysql::SqlConnection&, Status)>& step);
  Status Step(mysql::SqlConnection& sql, const client::Entry& entry, const DdlPart& part,
              const std::string& id, Status status);
  // Why the statement needs an operator; empty if it does not.
  std::string Objection(mysql::SqlConnection& sql, const client::Entry& entry,
                        const DdlPart& part) const;
  // `updates` share the status's transaction.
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
