#include "server/destination/subscription.h"

namespace millrace::destination {

void RequireAdmission(const config::DestinationSettings& settings,
                      const coordinator::DestinationRecord& record, int16_t client_id) {
  if (record.incomplete && !record.HasCursor(client_id)) {
    Fail(ErrorKind::kRefused,
         "ZooKeeper has no cursor of client {0} since it lost those of destination:{1}, so a fresh "
         "start could skip changes; give it one with `millrace cursor set POSITION --client-id "
         "{0}`, or run `millrace cursor admit` once every consumer has its cursor back",
         client_id, settings.name);
  }
  if (!record.consumers.contains(client_id) && record.consumers.size() >= settings.max_consumers) {
    Fail(ErrorKind::kRefused,
         "destination:{} has {} consumers, which is millrace.instance.consumer.limit",
         settings.name, record.consumers.size());
  }
}

void RefuseUselessFilter(const std::string& destination, const filter::TablePatterns& subscription,
                         const filter::TableFilter& server, std::vector<tsdb::TableName> tables) {
  const size_t unmatched = std::erase_if(
      tables, [&](const auto& name) { return !subscription.Matches(name.database, name.table); });
  const auto is_allowed = [&](const auto& name) {
    return server.Allows(name.database, name.table);
  };
  // A filter that matches every table asks for whatever the server has, now or later.
  if (tables.empty() || unmatched == 0 || std::ranges::any_of(tables, is_allowed)) return;
  Fail(ErrorKind::kRefused,
       "the subscription's filter matches tables such as {}, but none that the server's filter for "
       "destination:{} allows; a subscription can only narrow canal.instance.filter.regex and "
       "filter.black.regex",
       tables.front().ToString(), destination);
}

bool ApplySubscription(const Subscription& subscription, coordinator::ConsumerRecord& consumer) {
  const std::string filter = subscription.filter.empty() ? consumer.filter : subscription.filter;
  const bool differs = consumer.filter != filter || consumer.exact != subscription.exact ||
                       consumer.copy != subscription.copy;
  consumer.filter = filter;
  consumer.exact = subscription.exact;
  consumer.copy = subscription.copy;
  consumer.subscribed = true;
  return differs;
}

}  // namespace millrace::destination
