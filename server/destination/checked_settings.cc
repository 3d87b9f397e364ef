#include "server/destination/checked_settings.h"

#include "server/output/open_broker.h"

namespace millrace::destination {

binlog::DecodeOptions OptionsOf(const config::DestinationSettings& settings) {
  binlog::DecodeOptions options(settings.filter);
  if (!settings.time_zone.empty()) options.zone = rows::TimeZone::Named(settings.time_zone);
  options.statements_as_text = settings.source.statements_as_text;
  options.tables.own = filter::TablePatterns(history::OwnTables(settings.history));
  if (settings.mq) options.check_route = output::RouteCheckOf(*settings.mq);
  options.spool_folder = settings.data_folder;
  return options;
}

void RequireValid(const config::DestinationSettings& settings) {
  OptionsOf(settings);
  PublisherOf(settings, 0);
}

std::unique_ptr<output::Publisher> PublisherOf(const config::DestinationSettings& settings,
                                               int32_t term) {
  if (!settings.mq) return nullptr;
  return std::make_unique<output::Publisher>(settings, output::Open(*settings.mq), term);
}

void ProbeBroker(const config::MqSettings& settings, const std::stop_token& stop) {
  output::Probe(*output::Open(settings), stop);
}

}  // namespace millrace::destination
