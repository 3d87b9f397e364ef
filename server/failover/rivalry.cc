#include "server/failover/rivalry.h"

namespace millrace::failover {

void Rivalry::Gap::Update(const GtidSet& missing) {
  const GtidSet still = set.Minus(set.Minus(missing));
  age = missing.empty() ? 0 : still.empty() ? 1 : age + 1;
  set = still.empty() ? missing : still;
}

Rivalry::Verdict Rivalry::Observe(const Look& source, const Look& other, const GtidSet& waived) {
  if (!source.executed || !other.executed) return Verdict::kNone;
  only_source_.Update(source.executed->Minus(*other.executed).Minus(waived));
  only_other_.Update(other.executed->Minus(*source.executed).Minus(waived));
  if (!other.writable || only_other_.age < looks_) return Verdict::kNone;
  if (!source.writable) return Verdict::kOtherLeads;
  return only_source_.age >= looks_ ? Verdict::kDiverged : Verdict::kOtherIsAhead;
}

}  // namespace millrace::failover
