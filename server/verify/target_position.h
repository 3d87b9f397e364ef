#pragma once

#include <chrono>
#include <map>
#include <set>

#include "server/apply/records/applied_set.h"
#include "server/mysql/row_session.h"

namespace millrace::verify {

// Tells whether the target has all that the source has committed.
class TargetPosition {
 public:
  // `applier` names the records to go by; if it is empty, all that are of this source count.
  TargetPosition(mysql::RowSession& source, mysql::RowSession& target, bool same_server,
                 const std::string& applier, std::chrono::seconds patience);

  const std::string& method() const { return method_; }  // "apply", "replica" or "none".

  // Waits until the target has passed the source's present position, and returns nothing; or
  // returns why that is not known. Once its patience has run out, it only looks, until that helps.
  std::string AwaitPresent();

 private:
  struct Mark {
    std::string gtids;
    // The last number by origin, as apply's records name those; a file's is without its time.
    std::map<std::string, uint64_t> ends;
  };
  struct Standing {
    bool is_of_source = false;   // Some records are.
    std::string behind;          // Who has not reached the mark; empty if all have.
    std::set<std::string> gaps;  // Before the mark.
  };

  Mark Present();
  Standing ReadRecords(const Mark& mark);
  Standing ReadReplica(const Mark& mark);
  GtidSet Replicated();
  void Judge(const std::string& applier, const apply::AppliedSet& applied, const Mark& mark,
             Standing& standing) const;

  mysql::RowSession& source_;
  mysql::RowSession& target_;
  const std::chrono::seconds patience_;
  const Mark first_;
  std::set<std::string> appliers_;  // The names of the records to go by; empty for all.
  std::string method_ = "none";
  bool gave_up_ = false;
  std::set<std::string> lasting_gaps_;
};

}  // namespace millrace::verify
