#pragma once

#include <functional>
#include <optional>

#include "coordinator/destination_record.h"

namespace millrace::coordinator {

// CursorStore keeps one destination's record. A running destination or an operator's command owns
// it, and calls must not overlap. A write is durable when it returns. After kUnavailable, a write
// may or may not have been made, and a Save may have moved only some of the cursors.
class CursorStore {
 public:
  virtual ~CursorStore() = default;

  // Gives nothing if there is none. Damage throws kCorrupt, since a fresh start would skip changes.
  virtual std::optional<DestinationRecord> Load() = 0;

  // For the server that runs the destination. Writes nothing and returns false if an operator has
  // made an edit that `record` lacks.
  virtual bool Save(const DestinationRecord& record) = 0;

  // False if someone else may have written since the last Save. It calls no server.
  virtual bool IsAsSaved() = 0;

  // For an operator, whether or not a server runs. `change` gets the stored record with `edits`
  // raised, and may be called more than once.
  virtual void Edit(const std::function<void(DestinationRecord&)>& change) = 0;
};

}  // namespace millrace::coordinator
