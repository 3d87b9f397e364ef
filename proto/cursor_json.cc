#include "proto/cursor_json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

using Json = nlohmann::json;

constexpr int kCursorFormat = 1;
constexpr const char* kCanalPosition = "postion";  // Canal's spelling.

GtidSet StoredGtids(const Json& text) {
  try {
    return GtidSet::Parse(text.get<std::string>());
  } catch (const Error& error) {
    throw Error(ErrorKind::kCorrupt, error.what());
  }
}

std::string StoredKey(const Json& hex) {
  const std::optional<std::string> key = FromHex(hex.get<std::string>());
  if (!key) Fail(ErrorKind::kCorrupt, "a snapshot's key is not in hex");
  return *key;
}

Json ToCanalJson(const Position& position) {
  return {{"gtid", position.gtids ? position.gtids->ToString() : ""},
          {"included", false},
          {"journalName", position.file},
          {"position", position.offset},
          {"serverId", position.server_id},
          {"timestamp", position.timestamp * int64_t{1000}}};
}

// Canal leaves out null members, and writes -1 for numbers that it does not know.
Position FromCanalJson(const Json& json) {
  const auto number = [&json](const char* key) {
    return std::max<int64_t>(0, json.value(key, int64_t{0}));
  };
  Position position{.file = json.value("journalName", ""),
                    .offset = static_cast<uint64_t>(number("position")),
                    .timestamp = static_cast<uint32_t>(number("timestamp") / 1000),
                    .server_id = static_cast<uint32_t>(number("serverId"))};
  if (!json.value("gtid", "").empty()) position.gtids = StoredGtids(json.at("gtid"));
  return position;
}

}  // namespace

Json ToJson(const Position& position) {
  Json json = {{"serverUuid", position.server_uuid}, {"file", position.file},
               {"offset", position.offset},          {"fileCreated", position.file_created},
               {"timestamp", position.timestamp},    {"serverId", position.server_id}};
  if (position.gtids) json["gtids"] = position.gtids->ToString();
  return json;
}

Position PositionFromJson(const Json& json) try {
  Position position{.server_uuid = json.at("serverUuid"),
                    .file = json.at("file"),
                    .offset = json.at("offset"),
                    .file_created = json.at("fileCreated"),
                    .timestamp = json.at("timestamp"),
                    .server_id = json.at("serverId")};
  if (json.contains("gtids")) position.gtids = StoredGtids(json.at("gtids"));
  return position;
} catch (const Json::exception& error) {
  Fail(ErrorKind::kCorrupt, "a position is malformed: {}", error.what());
}

Json ToJson(const SnapshotRequest& request) {
  Json json = {{"number", request.number}, {"tables", request.tables},
               {"where", request.where},   {"expectedRows", request.expected_rows},
               {"rate", request.rate},     {"paused", request.paused}};
  if (request.repaired) json["repaired"] = *request.repaired;
  for (const std::string& key : request.keys) json["keys"].push_back(ToHex(key));
  return json;
}

SnapshotRequest SnapshotRequestFromJson(const Json& json) {
  SnapshotRequest request{.number = json.at("number"),
                          .tables = json.at("tables"),
                          .where = json.at("where"),
                          .expected_rows = json.at("expectedRows"),
                          .rate = json.at("rate"),
                          .paused = json.at("paused")};
  if (json.contains("repaired")) request.repaired = json.at("repaired").get<QualifiedName>();
  for (const auto& key : json.value("keys", Json::array())) request.keys.push_back(StoredKey(key));
  return request;
}

Json ToJson(const SnapshotProgress& progress) {
  Json json = {{"order", progress.order},
               {"done", progress.done},
               {"passed", progress.passed},
               {"taken", progress.taken},
               {"keyColumns", progress.key_columns},
               {"keySignature", progress.key_signature},
               {"lastKey", ToHex(progress.last_key)},
               {"rows", progress.rows},
               {"expectedRows", progress.expected_rows},
               {"rowsPerSecond", progress.rows_per_second},
               {"problem", progress.problem}};
  if (!progress.encrypted_key.empty()) json["encryptedKey"] = ToHex(progress.encrypted_key);
  if (!progress.early.empty()) json["early"] = progress.early;
  for (const Reload& reload : progress.reloads)
    json["reloads"].push_back({reload.table, reload.extent, reload.at_once});
  if (progress.has_replacement_started) json["replacementStarted"] = true;
  if (progress.filter) json["filter"] = *progress.filter;
  if (!progress.earlier_filters.empty()) {
    json["earlierFilters"] = progress.earlier_filters;
    json["lastAdded"] = progress.last_added;
  }
  return json;
}

SnapshotProgress SnapshotProgressFromJson(const Json& json) {
  SnapshotProgress progress{json.at("order"),
                            json.at("done"),
                            json.at("passed").get<QualifiedName>(),
                            json.at("taken").get<std::vector<QualifiedName>>(),
                            json.at("keyColumns").get<std::vector<std::string>>(),
                            json.at("keySignature"),
                            StoredKey(json.at("lastKey")),
                            json.at("rows"),
                            json.at("expectedRows"),
                            json.at("rowsPerSecond"),
                            json.at("problem"),
                            StoredKey(json.value("encryptedKey", ""))};
  for (const auto& reload : json.value("reloads", Json::array()))
    progress.reloads.push_back({reload.at(0).get<QualifiedName>(), reload.at(1), reload.at(2)});
  progress.early = json.value("early", std::vector<QualifiedName>());
  progress.has_replacement_started = json.value("replacementStarted", false);
  if (json.contains("filter")) progress.filter = json.at("filter").get<FilterText>();
  progress.earlier_filters = json.value("earlierFilters", std::vector<FilterText>());
  progress.last_added = json.value("lastAdded", QualifiedName());
  return progress;
}

Json ToJson(const Cursor& cursor, const SourceAddress& source) {
  Json json = {
      {"identity",
       {{"slaveId", -1}, {"sourceAddress", {{"address", source.host}, {"port", source.port}}}}},
      {kCanalPosition, ToCanalJson(cursor.position)}};
  if (cursor.foreign()) return json;
  Json& ours = json["millrace"] = {{"version", kCursorFormat},
                                   {"position", ToJson(cursor.position)},
                                   {"schemaVersion", cursor.schema_version}};
  if (cursor.acknowledged) ours["acknowledged"] = ToJson(*cursor.acknowledged);
  if (cursor.delivered) ours["delivered"] = cursor.delivered->ToString();
  if (cursor.snapshot) ours["snapshot"] = ToJson(*cursor.snapshot);
  if (!cursor.receipt.empty()) ours["receipt"] = ToHex(cursor.receipt);
  return json;
}

Cursor CursorFromJson(const Json& json) try {
  const Position canal = FromCanalJson(json.at(kCanalPosition));
  if (json.contains("millrace")) {
    const Json& ours = json.at("millrace");
    CheckFormatVersion(ours, kCursorFormat);
    Cursor cursor{.position = PositionFromJson(ours.at("position")),
                  .schema_version = ours.at("schemaVersion")};
    if (cursor.foreign()) Fail(ErrorKind::kCorrupt, "a cursor has an empty schema version");
    if (ours.contains("acknowledged")) {
      cursor.acknowledged = PositionFromJson(ours.at("acknowledged"));
    }
    if (ours.contains("delivered")) cursor.delivered = StoredGtids(ours.at("delivered"));
    if (ours.contains("snapshot")) cursor.snapshot = SnapshotProgressFromJson(ours.at("snapshot"));
    const std::optional<std::string> receipt = FromHex(ours.value("receipt", ""));
    if (!receipt) Fail(ErrorKind::kCorrupt, "a cursor's receipt is malformed");
    cursor.receipt = *receipt;
    if (FromCanalJson(ToCanalJson(cursor.position)) == canal) return cursor;
  }
  if (!canal.gtids && canal.file.empty() && canal.timestamp == 0) {
    Fail(ErrorKind::kCorrupt, "a cursor names no GTID set, file or time");
  }
  return {.position = canal};
} catch (const Json::exception& error) {
  Fail(ErrorKind::kCorrupt, "a cursor is malformed: {}", error.what());
}

void CheckFormatVersion(const Json& json, int supported) {
  if (const int version = json.at("version"); version != supported) {
    Fail(ErrorKind::kRefused, "its format is version {}, and this release reads version {}",
         version, supported);
  }
}

}  // namespace millrace
