#pragma once

#include <functional>
#include <vector>

#include "server/cli/workspace.h"

namespace millrace::cli {

// A stored cursor that has a schema version, with a name for people.
struct Holder {
  std::string label;
  std::optional<int16_t> client_id;  // Nothing for the start.
  Cursor cursor;
};

std::vector<Holder> HoldersOf(const coordinator::DestinationRecord& record);

// A server restarts their streams, and tries all others that are stopped again at once.
void StoreCursors(Workspace& workspace, const std::vector<Holder>& changed);

// One that is refused, as an abandoned consumer may be, is printed and stops no other; that gives
// false.
bool ForEach(const std::vector<Holder>& holders, const std::function<void(const Holder&)>& action);

}  // namespace millrace::cli
