#include "server/monitor/status_json.h"

#include "base/error.h"
#include "base/event_log.h"
#include "coordinator/overview.h"
#include "coordinator/record_json.h"

namespace millrace::monitor {
namespace {

using Json = nlohmann::json;

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json StageJson(const StageView& stage) {
  return {{"name", stage.name},
          {"file", stage.position.file},
          {"offset", stage.position.offset},
          {"gtids", stage.position.gtids ? Json(stage.position.gtids->ToString()) : Json()},
          {"lagBytes", stage.behind ? Json(stage.behind->bytes) : Json()},
          {"lagSeconds", stage.behind ? Json(stage.behind->seconds) : Json()}};
}

Json ConsumerJson(const destination::Report& report, int16_t id, const ConsumerView& view) {
  const stream::EntryBuffer::Reading& buffer = report.consumers.at(id).buffer;
  Json json = {{"secondsToPurge", OrNull(view.seconds_to_purge)},
               {"bufferBytes", buffer.bytes},
               {"openBatches", buffer.open_batches},
               {"rowsAcked", buffer.stats.acked.rows},
               {"stages", Json::array()},
               {"trend", Json::array()}};
  json.update(coordinator::DescribeConsumer(id, report.status, *report.record));
  for (const StageView& stage : view.stages) json["stages"].push_back(StageJson(stage));
  for (const TrendPoint& point : view.trend)
    json["trend"].push_back({point.time, point.rows_per_second, OrNull(point.lag_seconds)});
  return json;
}

Json DestinationJson(const DestinationView& view) {
  const destination::Report& report = view.report;
  Json json = {{"name", report.name},
               {"leads", report.leads},
               {"owner", report.is_managed ? "api" : "files"},
               {"revision", report.record->revision},
               {"paused", report.record->paused ||
                              report.status.state == coordinator::DestinationState::kPaused},
               {"term", report.term},
               {"state", NameOf(report.status.state)},
               {"reason", report.status.problem.reason},
               {"cause", report.status.problem.label()},
               {"warnings", report.status.warnings},
               {"driftedTables", OrNull(report.drifted_tables)},
               {"source", {{"address", report.status.source}, {"up", view.source.has_value()}}},
               {"consumers", Json::array()}};
  if (view.source) {
    json["source"].update({{"file", view.source->end.name},
                           {"offset", view.source->end.size},
                           {"bytes", view.source->bytes},
                           {"retentionSeconds", view.source->retention_seconds}});
  }
  for (const auto& [id, consumer] : view.consumers)
    json["consumers"].push_back(ConsumerJson(report, id, consumer));
  for (const auto& [id, status] : report.status.consumers) {
    if (view.consumers.contains(id)) continue;
    // An output that has no cursor yet has no buffer either.
    Json waiting = {{"secondsToPurge", nullptr}, {"bufferBytes", 0},
                    {"openBatches", 0},          {"rowsAcked", 0},
                    {"stages", Json::array()},   {"trend", Json::array()}};
    waiting.update(coordinator::DescribeConsumer(id, report.status, *report.record));
    json["consumers"].push_back(std::move(waiting));
  }
  return json;
}

Json ClusterJson(coordinator::ZkClient& zk) try {
  // The page is needed most during an outage, so it must not wait for one to end.
  if (!zk.session().connected) return {{"error", "ZooKeeper is out of reach"}};
  return coordinator::ReadOverview(zk, "");
} catch (const Error& error) {
  return {{"error", error.what()}};
}

}  // namespace

std::string StatusJson(const std::string& node, const std::vector<DestinationView>& views,
                       coordinator::ZkClient* zk, bool has_admin) {
  Json json = {{"version", MILLRACE_VERSION}, {"node", node},       {"time", std::time(nullptr)},
               {"cluster", nullptr},          {"admin", has_admin}, {"destinations", Json::array()},
               {"events", Json::array()}};
  for (const DestinationView& view : views) json["destinations"].push_back(DestinationJson(view));
  for (const EventLog::Event& event : EventLog::OfProcess().events()) {
    json["events"].push_back({{"time", event.time},
                              {"destination", event.destination},
                              {"kind", event.kind},
                              {"text", event.text}});
  }
  if (zk != nullptr) json["cluster"] = ClusterJson(*zk);
  return coordinator::JsonText(json);
}

}  // namespace millrace::monitor
