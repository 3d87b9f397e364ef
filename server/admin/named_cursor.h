#pragma once

#include <functional>
#include <vector>

#include "server/admin/admin_context.h"

namespace millrace::admin {

// A NamedCursor is a stored cursor that has a schema version, with a name to use in messages.
struct NamedCursor {
  std::string label;
  std::optional<int16_t> client_id;  // Nothing for the start.
  Cursor cursor;
};

// Includes the start for as long as a consumer may still begin there.
std::vector<NamedCursor> NamedCursorsOf(const coordinator::DestinationRecord& record);

// Stores these cursors. A server then restarts their streams, and at once retries every other
// stream that has stopped, even if `changed` is empty. Throws as AdminContext::EditCursor does.
void StoreCursors(AdminContext& context, const std::vector<NamedCursor>& changed);

// Calls `action` for each of NamedCursorsOf(). If it throws kRefused for one, as it may for an
// abandoned consumer, this notes the reason, goes on with the others, and returns false.
bool ForEachCursor(const AdminContext& context,
                   const std::function<void(const NamedCursor&)>& action);

}  // namespace millrace::admin
