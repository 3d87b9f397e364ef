#include "proto/snapshot_json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace millrace {
namespace {

std::string StoredKey(const nlohmann::json& hex) {
  const std::optional<std::string> key = FromHex(hex.get<std::string>());
  if (!key) Fail(ErrorKind::kCorrupt, "a snapshot's key is not in hex");
  return *key;
}

}  // namespace

nlohmann::json ToJson(const SnapshotRequest& request) {
  nlohmann::json json = {{"number", request.number}, {"tables", request.tables},
                         {"where", request.where},   {"expectedRows", request.expected_rows},
                         {"rate", request.rate},     {"paused", request.paused}};
  if (request.repaired) json["repaired"] = *request.repaired;
  for (const std::string& key : request.keys) json["keys"].push_back(ToHex(key));
  return json;
}

SnapshotRequest SnapshotRequestFromJson(const nlohmann::json& json) {
  SnapshotRequest request{.number = json.at("number"),
                          .tables = json.at("tables"),
                          .where = json.at("where"),
                          .expected_rows = json.at("expectedRows"),
                          .rate = json.at("rate"),
                          .paused = json.at("paused")};
  if (json.contains("repaired")) request.repaired = json.at("repaired").get<QualifiedName>();
  for (const auto& key : json.value("keys", nlohmann::json::array()))
    request.keys.push_back(StoredKey(key));
  return request;
}

nlohmann::json ToJson(const SnapshotProgress& progress) {
  nlohmann::json json = {{"order", progress.order},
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

SnapshotProgress SnapshotProgressFromJson(const nlohmann::json& json) {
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
  for (const auto& reload : json.value("reloads", nlohmann::json::array()))
    progress.reloads.push_back({reload.at(0).get<QualifiedName>(), reload.at(1), reload.at(2)});
  progress.early = json.value("early", std::vector<QualifiedName>());
  progress.has_replacement_started = json.value("replacementStarted", false);
  if (json.contains("filter")) progress.filter = json.at("filter").get<FilterText>();
  progress.earlier_filters = json.value("earlierFilters", std::vector<FilterText>());
  progress.last_added = json.value("lastAdded", QualifiedName());
  return progress;
}

}  // namespace millrace
