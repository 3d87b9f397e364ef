#include "server/cluster/lease_renewer.h"

#include <spdlog/spdlog.h>

#include "base/wakeup.h"

namespace millrace::cluster {

using coordinator::Term;

void LeaseRenewer::Keep(std::shared_ptr<Term> term) {
  const MutexLock lock(mutex_);
  terms_.push_back(std::move(term));
}

void LeaseRenewer::Run(const std::stop_token& stop) {
  constexpr coordinator::Time kWithoutSession = std::chrono::milliseconds(250);
  Wakeup pause;
  for (coordinator::Time due{}; pause.WaitFor(stop, due - zk_.Now());) {
    const coordinator::Time period = Term::RenewalPeriod(zk_);
    due = zk_.Now() + (period > coordinator::Time() ? period : kWithoutSession);
    MutexLock lock(mutex_);
    std::erase_if(terms_, [](const std::shared_ptr<Term>& term) { return term->ended(); });
    std::vector<std::shared_ptr<Term>> terms = terms_;
    lock.unlock();
    try {
      Term::RenewAll(zk_, std::move(terms));
    } catch (const std::exception& failure) {
      // Each runner renews an overdue lease itself, and reports what is in the way.
      spdlog::debug("cannot renew the leases: {}", failure.what());
    }
  }
}

}  // namespace millrace::cluster
