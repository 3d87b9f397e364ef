#pragma once

#include <functional>
#include <vector>

#include "server/cli/admin_context.h"

namespace millrace::cli {

// A stored cursor that has a schema version, with a name for people.
struct NamedCursor {
  std::string label;
  std::optional<int16_t> client_id;  // Nothing for the start.
  Cursor cursor;
};

std::vector<NamedCursor> NamedCursorsOf(const coordinator::DestinationRecord& record);

// A server restarts their streams, and tries all others that are stopped again at once.
void StoreCursors(AdminContext& context, const std::vector<NamedCursor>& changed);

// One that is refused, as an abandoned consumer may be, is printed and stops no other; that gives
// false.
bool ForEach(const std::vector<NamedCursor>& named_cursors,
             const std::function<void(const NamedCursor&)>& action);

}  // namespace millrace::cli
