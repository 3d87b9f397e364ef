#pragma once

#include "server/admin/named_cursor.h"
#include "server/history/table_override.h"

// These operations let an operator supply a table's definition, where the history lacks it or has
// a wrong one. The plan moves no cursor, and says from where the definition would hold.

namespace millrace::admin {

struct OverrideRequest {
  tsdb::TableName table;
  std::string create;  // Its CREATE TABLE statement.
  std::string origin;  // Names the statement in errors, as a file's name does.
  std::string
      position;  // As AdminContext::Locate takes it. If it is empty, the plan finds a place.
  std::optional<int16_t> client_id;  // Without a position: look only at this consumer's stream.
};

struct OverridePlan {
  enum class Place {
    kWhereNeeded,  // At the first rows that lack a definition. Apply checks that it fits them.
    kPosition,     // At the request's position. No rows confirm it, so the operator has to.
    kCursors,      // No stream lacks one, so at each of `cursors`. This needs consent too.
    kUnclear,      // The `needs` are at different places, or a stream could not be read.
  };
  // The place where a stream lacks the definition.
  struct Need {
    NamedCursor stream;
    Position position;
  };

  history::TableOverride table_override;
  Place place = Place::kUnclear;
  Position position;  // For kWhereNeeded and kPosition.
  std::vector<Need> needs;
  std::optional<std::string> difference;  // From the definition that it replaces.
  std::vector<NamedCursor> cursors;       // Their streams restart.
  std::vector<size_t> redefined;          // Those of `cursors` that get it at their own position.
};

// Throws kInvalid if the statement is not understood or is another table's. Throws kRefused if it
// would take a mask off a column, or if a consumer may already have read rows that it applies to.
OverridePlan PlanOverride(AdminContext& context, const OverrideRequest& request);
// Throws kRefused for a plan whose place is unclear.
void Apply(AdminContext& context, OverridePlan plan);

}  // namespace millrace::admin
