#include "server/destination/takeover.h"

#include "proto/crypto.h"
#include "proto/error.h"
#include "proto/text.h"
#include "server/destination/destination.h"
#include "server/history/rewind.h"
#include "server/source/source.h"

namespace millrace::destination {
namespace {

constexpr const char* kMasterKey = "canal.instance.master.address";

// A filter may be larger than a ZooKeeper node should be.
std::string Abridged(const std::string& value) {
  constexpr size_t kMostBytes = 200;
  if (value.size() <= kMostBytes) return value;
  return fmt::format("{} bytes with the SHA-1 {}", value.size(), ToHex(Sha1(value)));
}

}  // namespace

std::map<std::string, std::string> DecisiveSettings(const config::DestinationSettings& settings) {
  std::vector<std::string> standbys;
  standbys.reserve(settings.failover.standbys.size());
  for (const config::SourceSettings& standby : settings.failover.standbys) {
    standbys.push_back(standby.address().ToString());
  }
  const auto flag = [](bool on) { return on ? "true" : "false"; };
  const config::FilterSettings& filter = settings.filter;
  std::map<std::string, std::string> values = {
      {kMasterKey, settings.source.address().ToString()},
      {"canal.instance.standby.address", Join(standbys, ",")},
      {"canal.instance.filter.regex", Abridged(filter.tables)},
      {"canal.instance.filter.black.regex", Abridged(filter.black_tables)},
      {"canal.instance.filter.field", Abridged(filter.columns)},
      {"canal.instance.filter.black.field", Abridged(filter.black_columns)},
      {"millrace.instance.mask", Abridged(filter.masks)},
      {"canal.instance.filter.query.dml", flag(filter.drop_query_dml)},
      {"canal.instance.filter.query.ddl", flag(filter.drop_query_ddl)},
      {"canal.instance.filter.query.dcl", flag(filter.drop_query_dcl)},
      {"canal.instance.filter.dml.insert", flag(filter.drop_inserts)},
      {"canal.instance.filter.dml.update", flag(filter.drop_updates)},
      {"canal.instance.filter.dml.delete", flag(filter.drop_deletes)},
      {"canal.instance.filter.transaction.entry", flag(filter.drop_transaction_markers)},
      {"canal.instance.gtidon", flag(settings.show_gtids)},
      {"millrace.instance.statement.text", flag(settings.source.statements_as_text)},
      {"millrace.instance.timezone", settings.time_zone}};
  if (!settings.mq) return values;
  const config::RoutingSettings& routing = settings.mq->routing;
  values.insert({{"canal.mq.flatMessage", flag(settings.mq->flat)},
                 {"canal.mq.topic", Abridged(routing.topic.text)},
                 {"canal.mq.dynamicTopic", Abridged(routing.dynamic_topic.text)},
                 {"canal.mq.partition", std::to_string(routing.partition)},
                 {"canal.mq.partitionsNum", std::to_string(routing.partitions)},
                 {"canal.mq.partitionHash", Abridged(routing.partition_hash.text)},
                 {"canal.mq.dynamicTopicPartitionNum", Abridged(routing.partition_counts.text)},
                 {"canal.mq.database.hash", flag(routing.hashes_database)}});
  return values;
}

std::vector<std::string> AdoptSettings(const config::DestinationSettings& settings,
                                       coordinator::DestinationRecord& record) {
  const std::map<std::string, std::string> last =
      std::exchange(record.settings, DecisiveSettings(settings));
  std::vector<std::string> drift;
  for (const auto& [key, value] : record.settings) {
    const auto old = last.find(key);
    if (old == last.end() || old->second == value) continue;
    drift.push_back(
        fmt::format("{} is '{}' here, and was '{}' in the last run", key, value, old->second));
    if (key == kMasterKey) record.standby.reset();  // The operator has chosen a source since.
  }
  if (&settings.SourceAt(record.standby) == &settings.source) record.standby.reset();
  return drift;
}

void RequireFirstRun(const history::Archive& archive) {
  if (archive.store().ListVersions(archive.destination(), std::nullopt).empty()) return;
  Fail(ErrorKind::kRefused,
       "ZooKeeper has no cursor of it, yet its schema history shows that it has run before, so a "
       "fresh start would skip changes; check canal.zkServers, start the node that has its "
       "meta.dat, or choose a position with `millrace cursor set`");
}

std::string FindUnfitness(const config::DestinationSettings& settings,
                          coordinator::CursorStore& cursors, const std::stop_token& stop) try {
  const auto record = cursors.Load().value_or(coordinator::DestinationRecord());
  record.RequireIntact();
  const history::Archive archive(settings.history, settings.name);
  archive.store().Id();
  const std::optional<Cursor> newest = record.NewestCursor();
  if (newest && !archive.store().FindVersion(settings.name, newest->schema_version)) {
    archive.Open(newest->schema_version);
  }
  source::Source source(settings.SourceAt(record.standby), stop);
  if (newest &&
      !(settings.failover.rewind && history::IsOfAnotherServer(source.facts(), *newest))) {
    source.Check(*newest);
  }
  if (settings.mq) ProbeBroker(*settings.mq, stop);
  return "";
} catch (const std::exception& failure) {
  return failure.what();
}

}  // namespace millrace::destination
