#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proto/cursor.h"

namespace millrace {

// SourceAddress is the source's address, as Canal stores it in a cursor. Millrace itself identifies
// a source by its server UUID.
struct SourceAddress {
  std::string host;
  uint16_t port = 0;

  std::string ToString() const { return host + ":" + std::to_string(port); }
  bool operator==(const SourceAddress&) const = default;
};

// Writes Canal's LogPosition, with the whole cursor beside it under the key "millrace".
nlohmann::json ToJson(const Cursor& cursor, const SourceAddress& source);

// Gives a foreign cursor if our key is missing, or if Canal's members were changed without it.
// Throws kCorrupt, or kRefused for the format of a later release.
Cursor CursorFromJson(const nlohmann::json& json);

// Throws kRefused unless the member "version" of `json` is `supported`.
void CheckFormatVersion(const nlohmann::json& json, int supported);

}  // namespace millrace
