#include "coordinator/record_json.h"

#include "base/error.h"
#include "proto/cursor_json.h"

namespace millrace::coordinator {
namespace {

constexpr int kStateFormat = 1;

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
