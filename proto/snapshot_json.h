#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/snapshot.h"

namespace millrace {

// These convert a snapshot's request and progress to and from their stored JSON form. Reading
// throws kCorrupt or the JSON library's exceptions.
nlohmann::json ToJson(const SnapshotRequest& request);
nlohmann::json ToJson(const SnapshotProgress& progress);
SnapshotRequest SnapshotRequestFromJson(const nlohmann::json& json);
SnapshotProgress SnapshotProgressFromJson(const nlohmann::json& json);

}  // namespace millrace
