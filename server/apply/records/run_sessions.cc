#include "server/apply/records/run_sessions.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/crypto.h"
#include "server/apply/target/target_session.h"

namespace millrace::apply {
namespace {

constexpr size_t kHashBytes = 8;  // A lock's name has at most 64 characters.
constexpr int kSilentSeconds = 2;

}  // namespace

RunSessions::RunSessions(const std::string& applier)
    : prefix_(fmt::format("millrace_apply.session.{}.",
                          ToHex(Sha256(applier).substr(0, kHashBytes)))) {}

void RunSessions::Add(mysql::SqlConnection& sql) {
  if (const MutexLock lock(mutex_); ids_.contains(sql.lifetime())) return;
  std::string id = sql.Value("CONNECTION_ID()");
  sql.Query(fmt::format("DO GET_LOCK('{}{}', 0)", prefix_, id));
  const MutexLock lock(mutex_);
  std::erase_if(ids_, [](const auto& each) { return each.first.expired(); });
  ids_.emplace(sql.lifetime(), std::move(id));
}

void RunSessions::EndAbandoned(mysql::SqlConnection& sql) {
  std::vector<SqlRow> others = sql.Query(
      fmt::format("SELECT id, command = 'Sleep' AND time >= {} FROM information_schema.processlist "
                  "WHERE IS_USED_LOCK(CONCAT('{}', id)) = id",
                  kSilentSeconds, prefix_));
  {
    const MutexLock lock(mutex_);
    for (const auto& each : ids_) {
      if (!each.first.expired())
        std::erase_if(others, [&each](const SqlRow& row) { return row.at(0) == each.second; });
    }
  }
  if (!std::ranges::all_of(others, [](const SqlRow& row) { return row.at(1) == "1"; })) return;
  for (const SqlRow& row : others) {
    // It may have ended meanwhile, or be another account's.
    if (TryQuery(sql, "KILL " + row.at(0)))
      spdlog::warn("has ended the abandoned session {} of a copy on its target", row.at(0));
  }
}

}  // namespace millrace::apply
