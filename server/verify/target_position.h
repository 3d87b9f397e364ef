#pragma once

#include <chrono>
#include <map>
#include <set>

#include "server/mysql/row_session.h"

namespace millrace::verify {

// SourceMark is the end of the source's binlog at one moment.
struct SourceMark {
  std::string gtids;
  // The last number of each origin, named as in apply's records, but without a file's "@time".
  std::map<std::string, uint64_t> ends;
};

// Progress tells how far the target is, compared with a SourceMark.
struct Progress {
  bool is_of_source = false;   // Some of apply's records come from this source.
  std::string behind;          // Who has not reached the mark; empty if all have.
  std::set<std::string> gaps;  // The first transaction of each gap before the mark.
};

using Rows = std::vector<std::vector<std::string>>;

// Finds the records that --applier names. Each row has a name, a client id and a format.
std::set<std::string> RecordsNamed(const Rows& appliers, const std::string& applier);
// Compares apply's records with `mark`. Each row has an applier, an origin, and a first and a last
// number. `first` is an earlier mark, which shows the origins that are still being written to.
Progress ProgressOf(const Rows& records, const std::string& source_uuid, const SourceMark& first,
                    const SourceMark& mark);

// WaitPolicy decides when TargetPosition stops waiting. Once a wait has timed out, later ones end
// at once until the target catches up. The same holds for a gap that has lasted.
struct WaitPolicy {
  // Returns nothing to go on waiting, "" if the target has caught up, or else why that is in doubt.
  std::optional<std::string> Decide(const Progress& progress, std::chrono::nanoseconds waited,
                                    bool by_records);

  std::chrono::seconds patience;
  bool gave_up = false;
  std::set<std::string> lasting_gaps;
};

// TargetPosition tells whether the target has all that the source has committed. Verify owns it, on
// one thread. It throws kInvalid for an unknown applier, and otherwise fails as the sessions do.
class TargetPosition {
 public:
  // `applier` names the records to go by. If it is empty, all records of this source count.
  TargetPosition(mysql::RowSession& source, mysql::RowSession& target, bool same_server,
                 const std::string& applier, std::chrono::seconds patience);

  const std::string& method() const { return method_; }  // "apply", "replica" or "none".

  // Returns "" once the target has passed the source's position, or else why it may not have.
  std::string AwaitPresent();

 private:
  SourceMark Present();
  Progress ReadRecords(const SourceMark& mark);
  Progress ReadReplica(const SourceMark& mark);
  GtidSet Replicated();

  mysql::RowSession& source_;
  mysql::RowSession& target_;
  WaitPolicy policy_;
  const SourceMark first_;
  std::set<std::string> appliers_;  // The names of the records to go by; empty for all.
  std::string method_ = "none";
};

}  // namespace millrace::verify
