#pragma once

#include <optional>

#include "server/config/settings.h"
#include "server/source/source.h"

namespace millrace::source {

// Both give a transaction boundary that the source still has, the earlier one where there is a
// choice, or throw kRefused.

// Where the settings say to start; nothing for the present.
std::optional<Position> LocateStart(Source& source, const config::StartSettings& start);

// Where to go on from a position that Canal or a person wrote. Canal stores the start of the last
// BEGIN, END or DDL event that was acknowledged.
Position LocateForeign(Source& source, const Position& foreign);

}  // namespace millrace::source
