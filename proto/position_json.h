#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/position.h"

namespace millrace {

// These convert a Position to and from its stored JSON form. Reading throws kCorrupt.
nlohmann::json ToJson(const Position& position);
Position PositionFromJson(const nlohmann::json& json);

}  // namespace millrace
