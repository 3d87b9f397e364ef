#pragma once

#include <functional>
#include <optional>

#include "coordinator/destination_record.h"

namespace millrace::coordinator {

// Where one destination's record is kept. Writes are durable when they return. After kUnavailable a
// write may or may not have been made, and a Save may have moved only some cursors. Not
// thread-safe.
class CursorStore {
 public:
  virtual ~CursorStore() = default;

  // Nothing if there is none. Damage throws kCorrupt, since a fresh start would skip changes.
  virtual std::optional<DestinationRecord> Load() = 0;

  // For the server that runs the destination. Writes nothing and returns false if an operator has
  // made an edit that `record` lacks.
  virtual bool Save(const DestinationRecord& record) = 0;

  // False once another's write since the last Save may have happened. It asks no server.
  virtual bool IsAsSaved() = 0;

  // For an operator, whether or not a server runs. `change` gets the stored record with `edits`
  // raised, and may be called more than once.
  virtual void Edit(const std::function<void(DestinationRecord&)>& change) = 0;
};

}  // namespace millrace::coordinator
