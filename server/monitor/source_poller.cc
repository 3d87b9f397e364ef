#include "server/monitor/source_poller.h"

#include "base/retry.h"
#include "base/threads.h"
#include "server/source/retention.h"

namespace millrace::monitor {
namespace {

constexpr std::chrono::seconds kPollPeriod{2};
constexpr int kPollsPerConnection = 30;  // Reconnecting reads the source's settings anew.

}  // namespace

SourcePoller::SourcePoller(config::MysqlSettings settings) : settings_(std::move(settings)) {
  // It may serve several destinations, so it must not use one's replica id or binlog requirements.
  settings_.replica_id = 0;
  settings_.allowed_row_images.clear();
  settings_.statements_as_text = true;
  settings_.reply_timeout = std::chrono::seconds(5);
  thread_ = StartThread([this](const std::stop_token& stop) { Run(stop); });
}

void SourcePoller::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      source::Source source(settings_, stop);
      const uint64_t retention_seconds = source::ReadRetention(source).seconds;
      for (int poll = 0; poll < kPollsPerConnection; ++poll) {
        Poll(source, retention_seconds);
        if (!SleepFor(stop, kPollPeriod)) return;
      }
    } catch (const std::exception&) {  // The streams report what is wrong with a source.
      MutexLock lock(mutex_);
      is_up_ = false;
      created_.clear();
      lock.unlock();
      SleepFor(stop, kPollPeriod);
    }
  }
}

void SourcePoller::Poll(source::Source& source, uint64_t retention_seconds) {
  source.Refresh();
  MutexLock lock(mutex_);
  const std::set<std::string> wanted = std::exchange(wanted_, {});
  std::map<std::string, uint32_t> created = created_;
  lock.unlock();
  const std::vector<source::BinlogFile>& files = source.facts().files;
  const auto is_listed = [&files](const std::string& name) {
    return std::ranges::count(files, name, &source::BinlogFile::name) > 0;
  };
  std::erase_if(created, [&](const auto& each) { return !is_listed(each.first); });
  for (const std::string& file : wanted) {
    if (is_listed(file)) created[file] = source.CreationTime(file);
  }
  lock.lock();
  binlog_.Observe(source.facts().uuid, files, std::time(nullptr));
  retention_seconds_ = retention_seconds;
  created_ = std::move(created);
  is_up_ = true;
}

std::optional<SourcePoller::Extent> SourcePoller::extent() const {
  const MutexLock lock(mutex_);
  if (!is_up_) return std::nullopt;
  Extent extent{binlog_.files().back(), 0, retention_seconds_};
  for (const source::BinlogFile& file : binlog_.files()) extent.bytes += file.size;
  return extent;
}

std::optional<Distance> SourcePoller::Behind(const Position& position) const {
  const MutexLock lock(mutex_);
  return is_up_ ? binlog_.Behind(position, std::time(nullptr)) : std::nullopt;
}

std::optional<int64_t> SourcePoller::SecondsToPurge(const Position& position) {
  const int64_t now = std::time(nullptr);
  const MutexLock lock(mutex_);
  if (is_up_ && binlog_.HasPurged(position)) return 0;
  if (!is_up_ || retention_seconds_ == 0 || !binlog_.Behind(position, now)) return std::nullopt;
  int64_t closed_at = now;
  if (const std::string next = binlog_.NextFile(position); !next.empty()) {
    if (!created_.contains(next)) {
      wanted_.insert(next);
      return std::nullopt;
    }
    closed_at = created_.at(next);
  }
  return std::max<int64_t>(0, closed_at + static_cast<int64_t>(retention_seconds_) - now);
}

}  // namespace millrace::monitor
