#include "server/monitor/source_gauge.h"

#include "base/retry.h"
#include "base/threads.h"
#include "server/source/retention.h"

namespace millrace::monitor {
namespace {

constexpr std::chrono::seconds kLookPeriod{2};
constexpr int kLooksPerConnection = 30;  // The settings are read when it connects.

}  // namespace

SourceGauge::SourceGauge(config::MysqlSettings settings) : settings_(std::move(settings)) {
  // It may serve several destinations, so it takes on neither the id nor the demands of one.
  settings_.replica_id = 0;
  settings_.allowed_row_images.clear();
  settings_.statements_as_text = true;
  settings_.reply_timeout = std::chrono::seconds(5);
  thread_ = StartThread([this](const std::stop_token& stop) { Run(stop); });
}

void SourceGauge::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      source::Source source(settings_, stop);
      const uint64_t retention_seconds = source::ReadRetention(source).seconds;
      for (int look = 0; look < kLooksPerConnection; ++look) {
        Look(source, retention_seconds);
        if (!SleepFor(stop, kLookPeriod)) return;
      }
    } catch (const std::exception&) {  // The streams report what is wrong with a source.
      MutexLock lock(mutex_);
      is_up_ = false;
      created_.clear();
      lock.unlock();
      SleepFor(stop, kLookPeriod);
    }
  }
}

void SourceGauge::Look(source::Source& source, uint64_t retention_seconds) {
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
  ruler_.Observe(source.facts().uuid, files, std::time(nullptr));
  retention_seconds_ = retention_seconds;
  created_ = std::move(created);
  is_up_ = true;
}

std::optional<SourceGauge::Extent> SourceGauge::extent() const {
  const MutexLock lock(mutex_);
  if (!is_up_) return std::nullopt;
  Extent extent{ruler_.files().back(), 0, retention_seconds_};
  for (const source::BinlogFile& file : ruler_.files()) extent.bytes += file.size;
  return extent;
}

std::optional<Distance> SourceGauge::Behind(const Position& position) const {
  const MutexLock lock(mutex_);
  return is_up_ ? ruler_.Behind(position, std::time(nullptr)) : std::nullopt;
}

std::optional<int64_t> SourceGauge::SecondsToPurge(const Position& position) {
  const int64_t now = std::time(nullptr);
  const MutexLock lock(mutex_);
  if (is_up_ && ruler_.HasPurged(position)) return 0;
  if (!is_up_ || retention_seconds_ == 0 || !ruler_.Behind(position, now)) return std::nullopt;
  int64_t closed_at = now;
  if (const std::string next = ruler_.NextFile(position); !next.empty()) {
    if (!created_.contains(next)) {
      wanted_.insert(next);
      return std::nullopt;
    }
    closed_at = created_.at(next);
  }
  return std::max<int64_t>(0, closed_at + static_cast<int64_t>(retention_seconds_) - now);
}

}  // namespace millrace::monitor
