#include "server/apply/records/receipts.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace millrace::apply {

std::string WayToStartOver(const std::string& record, int16_t client_id) {
  return fmt::format(
      "empty the copy, run `millrace apply --target URL --forget {}` and `millrace cursor remove "
      "--client-id {} --yes`, and fill it again",
      record, client_id);
}

void Receipts::Open(mysql::SqlConnection& sql, const std::string& destination, int16_t client_id) {
  record_ = RecordName(destination, client_id);
  client_id_ = client_id;
  has_applied_ =
      FindsRow(sql, fmt::format("SELECT 1 FROM millrace_apply.applied WHERE applier = {} LIMIT 1",
                                tsdb::SqlBytes(record_)));
}

// Workers may report their commits in another order than the target made them, so several are kept.
void Receipts::Note(const Range& committed) {
  constexpr size_t kKept = 8;
  has_applied_ = true;
  const MutexLock lock(mutex_);
  latest_.emplace_back(committed.origin, committed.last);
  if (latest_.size() > kKept) latest_.pop_front();
}

std::string Receipts::latest() const {
  std::string receipt;
  const MutexLock lock(mutex_);
  for (const auto& [origin, number] : latest_) receipt += fmt::format("{} {}\n", number, origin);
  return receipt;
}

std::map<std::string, uint64_t> Receipts::reached() const {
  std::map<std::string, uint64_t> highest;
  const MutexLock lock(mutex_);
  for (const auto& [origin, number] : latest_) highest[origin] = std::max(highest[origin], number);
  return highest;
}

bool Receipts::HasAll(mysql::SqlConnection& sql,
                      const std::deque<Transaction>& transactions) const {
  std::vector<std::string> conditions = {"TRUE"};
  for (const auto& [origin, number] : transactions) {
    conditions.push_back(fmt::format(
        "EXISTS (SELECT 1 FROM millrace_apply.applied WHERE applier = {0} AND origin = {1} "
        "AND last >= {2} AND first <= {2})",
        tsdb::SqlBytes(record_), tsdb::SqlBytes(origin), number));
  }
  return FindsRow(sql, "SELECT 1 FROM DUAL WHERE " + Join(conditions, " AND "));
}

void Receipts::Adopt(mysql::SqlConnection& sql, const Subscribed& subscribed) {
  if (!subscribed.has_cursor) {
    Fail(ErrorKind::kRefused,
         "the target has applied changes as {}, but the server has no cursor of that client, so a "
         "fresh start could skip some; run `millrace cursor set TIME --client-id {}` with a time "
         "shortly before the copy stopped, or else {}",
         record_, client_id_, WayToStartOver(record_, client_id_));
  }
  std::deque<Transaction> acknowledged;
  for (const std::string_view line : SplitList(subscribed.receipt, '\n')) {
    const size_t blank = line.find(' ');
    acknowledged.emplace_back(line.substr(blank + 1), NumberOrZero(line.substr(0, blank)));
  }
  if (!HasAll(sql, acknowledged)) {
    Fail(ErrorKind::kRefused,
         "client {0} has acknowledged changes that this target lacks. If another target has that "
         "client id, give this one its own --client-id, and verify the other. If this one was "
         "restored, run `millrace cursor set TIME --client-id {0}` with a time shortly before its "
         "backup. Or else {1}",
         client_id_, WayToStartOver(record_, client_id_));
  }
  const MutexLock lock(mutex_);
  latest_ = std::move(acknowledged);
}

void Receipts::RequireKept(mysql::SqlConnection& sql) {
  MutexLock lock(mutex_);
  const std::deque<Transaction> committed = latest_;
  lock.unlock();
  if (!committed.empty() && !HasAll(sql, committed)) has_lost_ = true;
  RequireNoLoss();
}

void Receipts::RequireNoLoss() const {
  if (!has_lost_) return;
  Fail(ErrorKind::kRefused,
       "the target has lost changes that it had committed, as in a restore or a failover to a "
       "replica that lagged; run `millrace cursor set TIME --client-id {}` with a time shortly "
       "before the last that it has, and start again",
       client_id_);
}

}  // namespace millrace::apply
