#include "server/monitor/apply_series.h"

namespace millrace::monitor {

std::vector<prometheus::MetricFamily> ApplySeries(const std::string& destination,
                                                  const apply::Applier::Progress& progress,
                                                  const client::Stats& stats) {
  std::vector<prometheus::MetricFamily> families;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    const auto number = static_cast<double>(value);
    families.push_back(
        {"millrace_apply_" + name,
         help,
         name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge,
         {{.label = {{"destination", destination}}, .counter = {number}, .gauge = {number}}}});
  };
  add("transactions_total", "Source transactions applied.", progress.transactions);
  add("rows_total", "Row changes applied.", progress.rows);
  add("repeats_total", "Transactions that came again, and were passed over.", progress.repeats);
  add("retries_total", "Attempts that failed, and were repeated.", stats.retries);
  add("connections_total", "Connections to a leader.", stats.connections);
  add("calls_total", "Groups that a worker has handled.", stats.handler_calls);
  add("call_seconds_total", "The time that they took.", stats.handler_seconds);
  add("connected", "1 while it consumes.", !stats.server.empty());
  add("paused", "1 while DDL waits for an operator.", progress.paused);
  add("lag_seconds", "The age of the oldest fetched transaction that is not applied.",
      stats.lag_seconds);
  add("queued_transactions", "Fetched, and not yet applied with all before them.",
      stats.queued_units);
  add("worker_skew", "The busiest worker's time over the mean.", stats.skew);
  return families;
}

}  // namespace millrace::monitor
