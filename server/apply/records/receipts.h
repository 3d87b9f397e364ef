#pragma once

#include <atomic>
#include <deque>
#include <map>

#include "base/mutex.h"
#include "proto/requests.h"
#include "server/apply/records/record_tables.h"

namespace millrace::apply {

// Shows that the target has all that was acknowledged, which its record alone cannot: it also has
// gaps where transactions were filtered out. A receipt names the latest transactions that the
// target has committed. The server keeps it with the cursor, and a target that lacks one of them
// has gone back in time, or is another. Any thread may call.
class Receipts {
 public:
  // It comes before any other call.
  void Open(mysql::SqlConnection& sql, const std::string& destination, int16_t client_id);

  bool has_applied() const { return has_applied_; }
  void Note(const Range& committed);
  std::string latest() const;
  std::map<std::string, uint64_t> reached() const;  // The highest number of each origin in it.
  // Throws kRefused unless the server's cursor belongs with this target.
  void Adopt(mysql::SqlConnection& sql, const Subscribed& subscribed);
  // Throws kRefused if the target has lost what it had committed. So does the second from then on.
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

// How an operator starts a copy over.
std::string WayToStartOver(const std::string& record, int16_t client_id);

}  // namespace millrace::apply
