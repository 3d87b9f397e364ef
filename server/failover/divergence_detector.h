#pragma once

#include <deque>
#include <optional>
#include <string>

#include "proto/gtid_set.h"

namespace millrace::failover {

// ProbeResult is what one probe of a server shows.
struct ProbeResult {
  std::string address;
  bool writable = false;
  std::optional<GtidSet> executed;  // Nothing without GTIDs.

  // Returns the transactions that this server has and `other` lacks, apart from those in `waived`.
  GtidSet Beyond(const ProbeResult& other, const GtidSet& waived) const {
    return executed && other.executed ? executed->Minus(*other.executed).Minus(waived) : GtidSet();
  }
};

// DivergenceDetector compares the source with one other server over successive probes. Replication
// soon delivers what one of them lacks, so only transactions that stay missing count. SourceWatch
// owns it, and calls it on its own thread. It cannot fail.
class DivergenceDetector {
 public:
  enum class Verdict {
    kNone,
    kOtherIsAhead,  // Both are writable, and the source does not get the other's writes.
    kOtherLeads,    // The source is read-only and does not get the other's writes: it was demoted.
    kDiverged,      // Both are writable, and neither gets the other's writes.
  };

  // A transaction counts once it has been missing in `probes` probes in a row.
  explicit DivergenceDetector(size_t probes) : probes_(probes) {}

  // The transactions in `waived` are ignored on both servers.
  Verdict Observe(const ProbeResult& source, const ProbeResult& other, const GtidSet& waived);
  const GtidSet& only_source() const { return only_source_.lasting; }
  const GtidSet& only_other() const { return only_other_.lasting; }

 private:
  struct Gap {
    std::deque<GtidSet> recent;
    GtidSet lasting;

    void Update(GtidSet missing, size_t probes);
  };

  size_t probes_;
  Gap only_source_;
  Gap only_other_;
};

}  // namespace millrace::failover
