#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/load.h"

namespace millrace {

nlohmann::json ToJson(const LoadOrder& order);
nlohmann::json ToJson(const LoadProgress& progress);
// These throw what the JSON library does, or kCorrupt.
LoadOrder LoadOrderFromJson(const nlohmann::json& json);
LoadProgress LoadProgressFromJson(const nlohmann::json& json);

}  // namespace millrace
