#include "server/destination/checked_settings.h"
#include "server/output/output.h"
#include "server/output/router.h"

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
  if (const auto of_mode = output::OutputOfMode(settings))
    output::Open(*of_mode, output::Output::Context::Of(settings));
}

void RequireValidOutputs(const config::DestinationSettings& settings) {
  for (const auto& [name, each] : settings.outputs)
    output::Open(each, output::Output::Context::Of(settings));
}

}  // namespace millrace::destination
