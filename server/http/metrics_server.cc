#include "server/http/metrics_server.h"

#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "proto/error.h"

namespace millrace::http {
namespace {

class Series : public prometheus::Collectable {
 public:
  explicit Series(MetricsServer::Collect collect) : collect_(std::move(collect)) {}

  std::vector<prometheus::MetricFamily> Collect() const override { return collect_(); }

 private:
  MetricsServer::Collect collect_;
};

}  // namespace

MetricsServer::MetricsServer(std::string host, uint16_t port, std::string_view port_setting,
                             Collect collect)
    : series_(std::make_shared<Series>(std::move(collect))) {
  if (host.empty()) host = "0.0.0.0";
  if (host.find(':') != std::string::npos) host = "[" + host + "]";
  const std::string address = fmt::format("{}:{}", host, port);
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(address);
  } catch (const std::exception&) {
    Fail(ErrorKind::kUnavailable, "cannot listen on {}; give {} a free port, or 0 for none",
         address, port_setting);
  }
  exposer_->RegisterCollectable(series_);
}

MetricsServer::~MetricsServer() = default;

}  // namespace millrace::http
