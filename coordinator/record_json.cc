#include "coordinator/record_json.h"

#include "base/error.h"
#include "base/text.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {
namespace {

constexpr int kStateFormat = 1;
constexpr int kOutputsFormat = 1;

Json RowToJson(const StoredRow& row) {
  return {{"marks", row.marks},
          {"hasKeys", row.has_keys},
          {"table", row.table},
          {"keys", ToHex(row.encrypted)},
          {"position", row.position},
          {"reason", row.reason},
          {"time", row.time},
          {"retry", row.retry},
          {"failedAgain", row.failed_again}};
}

StoredRow RowFromJson(const Json& json) {
  const std::optional<std::string> encrypted = FromHex(json.at("keys").get<std::string>());
  if (!encrypted || json.at("marks").empty()) Fail(ErrorKind::kCorrupt, "a row's keys are damaged");
  return {json.at("marks"), json.at("hasKeys"),  json.at("table"),
          *encrypted,       json.at("position"), json.at("reason"),
          json.at("time"),  json.at("retry"),    json.at("failedAgain")};
}

}  // namespace

Json StateToJson(const DestinationRecord& record, const SourceAddress& source) {
  Json json = {
      {"version", kStateFormat}, {"series", record.series}, {"timeZone", record.time_zone}};
  if (record.start) json["start"] = ToJson(*record.start, source);
  if (record.edits != 0) json["edits"] = record.edits;
  for (const auto& [id, position] : record.previous) {
    json["previous"].push_back({{"clientId", id}, {"position", ToJson(position)}});
  }
  if (record.standby) {
    json["standby"] = {{"address", record.standby->host}, {"port", record.standby->port}};
  }
  if (!record.accepted.empty()) json["accepted"] = record.accepted.ToString();
  if (!record.masks.empty()) json["masks"] = record.masks;
  if (!record.settings.empty()) json["settings"] = record.settings;
  if (record.incomplete) json["incomplete"] = true;
  return json;
}

DestinationRecord StateFromJson(const Json& json) {
  CheckFormatVersion(json, kStateFormat);
  DestinationRecord record{.time_zone = json.at("timeZone"),
                           .series = json.at("series"),
                           .edits = json.value("edits", uint64_t{0}),
                           .accepted = GtidSet::Parse(json.value("accepted", "")),
                           .incomplete = json.value("incomplete", false)};
  for (const Json& old : json.value("previous", Json::array())) {
    record.previous[old.at("clientId")] = PositionFromJson(old.at("position"));
  }
  if (json.contains("start")) record.start = CursorFromJson(json.at("start"));
  if (json.contains("standby")) {
    record.standby = {json.at("standby").at("address"), json.at("standby").at("port")};
  }
  if (json.contains("masks")) json.at("masks").get_to(record.masks);
  if (json.contains("settings")) json.at("settings").get_to(record.settings);
  return record;
}

Json OutputsToJson(const DestinationRecord& record) {
  if (record.outputs.empty() && !record.paused && record.revision == 0) return {};
  Json outputs = Json::object();
  for (const auto& [name, output] : record.outputs) {
    Json& json = outputs[name] = {{"type", output.type},
                                  {"clientId", output.client_id},
                                  {"paused", output.paused},
                                  {"new", output.is_new}};
    if (output.blocking) json["blocking"] = RowToJson(*output.blocking);
    for (const StoredRow& row : output.set_aside) json["setAside"].push_back(RowToJson(row));
    for (const SnapshotRequest& retry : output.retries) json["retries"].push_back(ToJson(retry));
    if (output.scope)
      json["scope"] = {{"filter", output.scope->filter}, {"map", output.scope->map}};
  }
  return {{"version", kOutputsFormat},
          {"paused", record.paused},
          {"revision", record.revision},
          {"outputs", outputs}};
}

void OutputsFromJson(const Json& json, DestinationRecord& record) {
  CheckFormatVersion(json, kOutputsFormat);
  record.paused = json.at("paused");
  record.revision = json.at("revision");
  for (const auto& [name, item] : json.at("outputs").items()) {
    OutputRecord& output = record.outputs[name] = {item.at("type"), item.at("clientId"),
                                                   item.at("paused"), item.at("new")};
    if (item.contains("blocking")) output.blocking = RowFromJson(item.at("blocking"));
    for (const Json& row : item.value("setAside", Json::array()))
      output.set_aside.push_back(RowFromJson(row));
    for (const Json& retry : item.value("retries", Json::array()))
      output.retries.push_back(SnapshotRequestFromJson(retry));
    if (const auto scope = item.find("scope"); scope != item.end())
      output.scope = CopyScope{scope->at("filter").get<FilterText>(), scope->at("map")};
  }
}

Json SubscriptionToJson(const ConsumerRecord& consumer) {
  Json json = {{"subscribed", consumer.subscribed}};
  if (consumer.edit != 0) json["edit"] = consumer.edit;
  if (consumer.exact) json["exact"] = true;
  if (consumer.copy) json["copy"] = true;
  if (consumer.snapshot) json["snapshot"] = ToJson(*consumer.snapshot);
  return json;
}

ConsumerRecord SubscriptionFromJson(const Json& json) {
  return {.subscribed = json.at("subscribed"),
          .edit = json.value("edit", uint64_t{0}),
          .exact = json.value("exact", false),
          .snapshot = json.contains("snapshot")
                          ? std::optional(SnapshotRequestFromJson(json.at("snapshot")))
                          : std::nullopt,
          .copy = json.value("copy", false)};
}

Json SummaryToJson(const SnapshotSummary& summary) {
  return {{"state", NameOf(summary.state)},
          {"table", summary.table},
          {"problem", summary.problem},
          {"rows", summary.rows},
          {"expectedRows", summary.expected_rows},
          {"secondsLeft", summary.seconds_left ? Json(*summary.seconds_left) : Json()},
          {"text", summary.ToString()}};
}

std::string JsonText(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void FailToRead(const std::exception& failure, const std::string& place, std::string_view way_out) {
  if (const auto* error = dynamic_cast<const Error*>(&failure);
      error != nullptr && error->kind() == ErrorKind::kRefused) {
    Fail({ErrorKind::kRefused, Cause::kDamaged}, "cannot use {}: {}; run the release that wrote it",
         place, failure.what());
  }
  Fail({ErrorKind::kCorrupt, Cause::kDamaged}, "cannot use {}: {}. {}", place, failure.what(),
       way_out);
}

}  // namespace millrace::coordinator
