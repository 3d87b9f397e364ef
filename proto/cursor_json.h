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

// These convert a Position to and from its stored JSON form. Reading throws kCorrupt.
nlohmann::json ToJson(const Position& position);
Position PositionFromJson(const nlohmann::json& json);

// These convert a snapshot's request and progress to and from their stored JSON form. Reading
// throws kCorrupt or the JSON library's exceptions.
nlohmann::json ToJson(const SnapshotRequest& request);
nlohmann::json ToJson(const SnapshotProgress& progress);
SnapshotRequest SnapshotRequestFromJson(const nlohmann::json& json);
SnapshotProgress SnapshotProgressFromJson(const nlohmann::json& json);

// Writes Canal's LogPosition, with the whole cursor beside it under the key "millrace".
nlohmann::json ToJson(const Cursor& cursor, const SourceAddress& source);

// Gives a foreign cursor if our key is missing, or if Canal's members were changed without it.
// Throws kCorrupt, or kRefused for the format of a later release.
Cursor CursorFromJson(const nlohmann::json& json);

// Throws kRefused unless the member "version" of `json` is `supported`.
void CheckFormatVersion(const nlohmann::json& json, int supported);

}  // namespace millrace
