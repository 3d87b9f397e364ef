#include "server/monitor/collector.h"

#include "base/retry.h"
#include "base/text.h"
#include "base/threads.h"

namespace millrace::monitor {
namespace {

constexpr std::chrono::seconds kSamplePeriod{5};
constexpr size_t kMostPoints = 120;

// Destinations share a poller only if they connect in the same way.
std::string KeyOf(const config::MysqlSettings& source) {
  const net::TlsSettings& tls = source.tls;
  const std::string& password_file = source.password.path();
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}", source.address().ToString(), source.user,
                     password_file.empty() ? source.password.Get() : password_file,
                     static_cast<int>(tls.mode), Join(tls.versions, ","),
                     tls.trusted_certificates.path(), tls.identity.path());
}

}  // namespace

Collector::Collector(Describe describe)
    : describe_(std::move(describe)), thread_(StartThread([this](const std::stop_token& stop) {
        do {
          Sample();
        } while (SleepFor(stop, kSamplePeriod));
      })) {}

std::vector<DestinationView> Collector::Collect() {
  std::vector<DestinationView> views;
  for (destination::Report& each : describe_()) {
    DestinationView& view = views.emplace_back(DestinationView{std::move(each)});
    const destination::Report& report = view.report;
    if (!report.source) continue;
    const MutexLock lock(mutex_);
    SourcePoller* poller = nullptr;
    try {
      poller = &pollers_.try_emplace(KeyOf(*report.source), *report.source).first->second;
      view.source = poller->extent();
    } catch (const Error&) {  // No thread can start now. The next call tries again.
      view.source.reset();
    }
    for (const auto& [id, consumer] : report.consumers) {
      ConsumerView& seen = view.consumers[id];
      seen.stages = {{{"read", consumer.buffer.read},
                      {"delivered", consumer.buffer.delivered},
                      {"acked", consumer.buffer.acked},
                      {"stored", consumer.stored}}};
      if (poller != nullptr) {
        for (StageView& stage : seen.stages) stage.behind = poller->Behind(stage.position);
        seen.seconds_to_purge = poller->SecondsToPurge(consumer.needed);
      }
      if (const auto trend = trends_.find({report.name, id}); trend != trends_.end()) {
        seen.trend.assign(trend->second.points.begin(), trend->second.points.end());
      }
    }
  }
  return views;
}

void Collector::Sample() {
  const std::vector<DestinationView> views = Collect();
  std::map<std::string, SourcePoller> unused;  // Joined after the unlock.
  const MutexLock lock(mutex_);
  unused.swap(pollers_);
  std::map<Consumer, Trend> last = std::exchange(trends_, {});
  for (const DestinationView& view : views) {
    if (!view.report.source) continue;
    pollers_.insert(unused.extract(KeyOf(*view.report.source)));
    for (const auto& [id, consumer] : view.consumers) {
      Trend& trend = trends_[{view.report.name, id}] = std::move(last[{view.report.name, id}]);
      const uint64_t rows = view.report.consumers.at(id).buffer.stats.acked.rows;
      const uint64_t more = rows - std::min(rows, std::exchange(trend.rows, rows));
      const std::optional<Distance>& acked = consumer.stages[2].behind;
      trend.points.push_back({std::time(nullptr), static_cast<double>(more) / kSamplePeriod.count(),
                              acked ? std::optional(acked->seconds) : std::nullopt});
      if (trend.points.size() > kMostPoints) trend.points.pop_front();
    }
  }
}

}  // namespace millrace::monitor
