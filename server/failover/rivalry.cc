#include "server/failover/rivalry.h"

namespace millrace::failover {

void Rivalry::Gap::Update(GtidSet missing, size_t looks) {
  recent.push_back(std::move(missing));
  if (recent.size() > looks) recent.pop_front();
  // A server that has got a transaction keeps it, so the looks between agree.
  lasting =
      recent.size() < looks ? GtidSet() : recent.front().Minus(recent.front().Minus(recent.back()));
}

Rivalry::Verdict Rivalry::Observe(const Look& source, const Look& other, const GtidSet& waived) {
  if (!source.executed || !other.executed) return Verdict::kNone;
  only_source_.Update(source.executed->Minus(*other.executed).Minus(waived), looks_);
  only_other_.Update(other.executed->Minus(*source.executed).Minus(waived), looks_);
  if (!other.writable || only_other().empty()) return Verdict::kNone;
  if (!source.writable) return Verdict::kOtherLeads;
  return only_source().empty() ? Verdict::kOtherIsAhead : Verdict::kDiverged;
}

}  // namespace millrace::failover
