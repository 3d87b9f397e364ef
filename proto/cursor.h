#pragma once

#include <optional>
#include <string>

#include "proto/position.h"
#include "proto/snapshot.h"

namespace millrace {

// Cursor says where a consumer resumes after a restart.
struct Cursor {
  Position position;           // Where reading starts.
  std::string schema_version;  // The version of the table definitions at `position`.
  // Set while `position` is held back before the PREPARE of an open XA transaction. Everything up
  // to here was acknowledged, and is read again only to rebuild what was held.
  std::optional<Position> acknowledged;
  // All transactions that were handed out, acknowledged or not. A source must have them all.
  std::optional<GtidSet> delivered;
  std::optional<SnapshotProgress> snapshot;  // The latest snapshot's progress.
  // The bytes that a copy, such as `millrace apply`, sent with its latest ack. It gets them back
  // when it subscribes, to check that its target is the one that received all before the cursor.
  std::string receipt;

  // Whether Canal or a person wrote it. If so, `position` may lie inside a transaction.
  bool foreign() const { return schema_version.empty(); }
  bool operator==(const Cursor&) const = default;
};

}  // namespace millrace
