#include "server/failover/divergence_detector.h"

namespace millrace::failover {

void DivergenceDetector::Gap::Update(GtidSet missing, size_t probes) {
  recent.push_back(std::move(missing));
  if (recent.size() > probes) recent.pop_front();
  // A server never loses a transaction, so it is enough to intersect the first and last probes.
  lasting = recent.size() < probes ? GtidSet()
                                   : recent.front().Minus(recent.front().Minus(recent.back()));
}

DivergenceDetector::Verdict DivergenceDetector::Observe(const ProbeResult& source,
                                                        const ProbeResult& other,
                                                        const GtidSet& waived) {
  if (!source.executed || !other.executed) return Verdict::kNone;
  only_source_.Update(source.Beyond(other, waived), probes_);
  only_other_.Update(other.Beyond(source, waived), probes_);
  if (!other.writable || only_other().empty()) return Verdict::kNone;
  if (!source.writable) return Verdict::kOtherLeads;
  return only_source().empty() ? Verdict::kOtherIsAhead : Verdict::kDiverged;
}

}  // namespace millrace::failover
