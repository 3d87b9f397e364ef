#pragma once

#include <optional>
#include <string>

#include "proto/position.h"
#include "proto/snapshot.h"

namespace millrace {

// Where a consumer goes on after a restart.
struct Cursor {
  Position position;           // Where reading starts.
  std::string schema_version;  // The definitions in force there.
  // Set while `position` is held back before the PREPARE of an open XA transaction. Everything up
  // to here was acknowledged, and is read again only to rebuild what was held.
  std::optional<Position> acknowledged;
  // All that was handed out, acknowledged or not. A source has to have it.
  std::optional<GtidSet> delivered;
  std::optional<SnapshotProgress> snapshot;  // Of the latest snapshot.
  // The bytes that a copy has sent with its latest ack. They tell it whether its target is the one
  // that has had all before the cursor.
  std::string receipt;

  // Canal or a person wrote it, so `position` may name any event of a transaction.
  bool foreign() const { return schema_version.empty(); }
  bool operator==(const Cursor&) const = default;
};

}  // namespace millrace
