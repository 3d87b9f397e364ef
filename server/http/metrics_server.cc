#include "server/http/metrics_server.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "proto/error.h"

namespace millrace::http {
namespace {

class Series : public prometheus::Collectable {
 public:
  explicit Series(MetricsServer::DriftedTables drifted_tables)
      : drifted_tables_(std::move(drifted_tables)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    prometheus::MetricFamily drift{
        "millrace_schema_drift_tables",
        "Tables whose model differed from the source when last compared.",
        prometheus::MetricType::Gauge};
    for (const auto& [destination, count] : drifted_tables_()) {
      drift.metric.push_back(
          {.label = {{"destination", destination}}, .gauge = {static_cast<double>(count)}});
    }
    return {drift};
  }

 private:
  MetricsServer::DriftedTables drifted_tables_;
};

}  // namespace

MetricsServer::MetricsServer(const config::ServerSettings& settings, DriftedTables drifted_tables)
    : series_(std::make_shared<Series>(std::move(drifted_tables))) {
  std::string host = settings.bind_address.empty() ? "0.0.0.0" : settings.bind_address;
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  const std::string address = fmt::format("{}:{}", host, settings.metrics_port);
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    Fail(ErrorKind::kUnavailable,
         "cannot listen on {}; give canal.metrics.pull.port a free port, or 0 for none", address);
  }
  exposer_->RegisterCollectable(series_);
}

MetricsServer::~MetricsServer() = default;

}  // namespace millrace::http
