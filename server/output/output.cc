#include "server/output/output.h"

#include "base/enum_names.h"
#include "coordinator/destination_record.h"
#include "server/output/mysql/copy.h"
#include "server/output/open_broker.h"
#include "server/output/publisher.h"

namespace millrace::output {

std::optional<config::OutputSettings> OutputOfMode(const config::DestinationSettings& settings) {
  if (!settings.mq) return std::nullopt;
  return config::OutputSettings{.type = NameOf(settings.mq->mode),
                                .client_id = coordinator::kCanalClientId,
                                .has_chosen_id = true,
                                .takes_snapshot = settings.initial_snapshot.has_value(),
                                .snapshot_rate = settings.snapshot_rate,
                                .mq = settings.mq};
}

std::string LabelOf(const Output::Context& context, const config::OutputSettings& settings) {
  return settings.name.empty() ? fmt::format("[{}]", context.destination)
                               : fmt::format("[{}] output {}:", context.destination, settings.name);
}

// An empty filter would keep the last one.
Subscription SubscriptionOf(const config::OutputSettings& settings) {
  const bool is_copy = settings.copy.has_value();
  return {settings.filter.empty() && !settings.name.empty() ? R"(.*\..*)" : settings.filter,
          is_copy, is_copy, is_copy};
}

std::unique_ptr<Output> Open(const config::OutputSettings& settings, Output::Context context) {
  if (settings.copy) return OpenCopy(settings, std::move(context));
  return std::make_unique<Publisher>(settings, std::move(context), OpenBroker(settings.mq.value()));
}

void Probe(const config::OutputSettings& settings, const std::stop_token& stop) {
  if (!settings.obstacle.empty()) Fail(ErrorKind::kRefused, "{}", settings.obstacle);
  if (settings.copy) return ProbeTarget(settings, stop);
  Probe(*OpenBroker(settings.mq.value()), stop);
}

bool LacksTopic(const config::OutputSettings& settings) {
  // With routing rules, a topic's name is changed before it is used.
  if (!settings.mq || !settings.mq->routing.dynamic_topic.text.empty()) return false;
  return !Probe(*OpenBroker(*settings.mq), {}, settings.mq->routing.topic.text);
}

}  // namespace millrace::output
