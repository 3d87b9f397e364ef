#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/snapshot.h"

namespace millrace {

nlohmann::json ToJson(const SnapshotRequest& order);
nlohmann::json ToJson(const SnapshotProgress& progress);
// These throw what the JSON library does, or kCorrupt.
SnapshotRequest SnapshotRequestFromJson(const nlohmann::json& json);
SnapshotProgress SnapshotProgressFromJson(const nlohmann::json& json);

}  // namespace millrace
