#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/position.h"

namespace millrace {

// The form that cursors and the schema history store. Reading throws kCorrupt.
nlohmann::json ToJson(const Position& position);
Position PositionFromJson(const nlohmann::json& json);

}  // namespace millrace
