#pragma once

#include <atomic>
#include <deque>
#include <map>

#include "base/mutex.h"
#include "proto/requests.h"
#include "server/apply/records/record_tables.h"

namespace millrace::apply {

// Receipts proves that the target has everything that was acknowledged. The applied ranges cannot,
// since filtered transactions leave gaps in them. A receipt names the target's latest commits, and
// the server keeps it with the cursor. A target that lacks one of them was restored from a backup,
// or is a different server. AppliedLog owns it. After Open, any thread may call it.
class Receipts {
 public:
  void Open(mysql::SqlConnection& sql, const std::string& destination, int16_t client_id);

  bool has_applied() const { return has_applied_; }
  void Note(const Range& committed);
  std::string latest() const;
  std::map<std::string, uint64_t> reached() const;  // The receipt's highest number for each origin.
  // Continues from the server's receipt. Throws kRefused if it has no cursor, or another target's.
  void Adopt(mysql::SqlConnection& sql, const Subscribed& subscribed);
  // RequireKept throws kRefused if the target has lost commits. From then on, RequireNoLoss does
  // too.
  void RequireKept(mysql::SqlConnection& sql);
  void RequireNoLoss() const;

 private:
  using Transaction = std::pair<std::string, uint64_t>;  // An origin and a number.

  bool HasAll(mysql::SqlConnection& sql, const std::deque<Transaction>& transactions) const;

  std::string record_;
  int16_t client_id_ = 0;
  std::atomic<bool> has_applied_ = false;
  std::atomic<bool> has_lost_ = false;
  mutable Mutex mutex_;
  std::deque<Transaction> latest_ GUARDED_BY(mutex_);
};

// The advice, for error messages, on how to start a copy over.
std::string WayToStartOver(const std::string& record, int16_t client_id);

}  // namespace millrace::apply
