#pragma once

#include <chrono>
#include <stop_token>

#include "server/admin/admin_context.h"

namespace millrace::admin {

// A Passage answers whether a consumer has all changes up to a position, as a cut-over asks.
struct Passage {
  Position position;
  std::optional<Position> cursor;
  std::string obstacle;  // Why it has not passed; empty if it has.
};

// It goes by the stored cursor, so a yes survives any crash. A consumer that still lacks rows of a
// snapshot, or rows that are set aside, has not passed.
Passage PassageOf(const coordinator::DestinationRecord& record, int16_t client_id,
                  const Position& position);

// Waits for up to `patience` for a yes. `position` is what AdminContext::Locate takes. It also says
// no until the consumer has taken in a change of its filter or map, and with `stores` while a copy
// is in trouble with its target. Only "now" and a time need the source, which may be gone during a
// cut-over.
Passage AwaitPassage(AdminContext& context, int16_t client_id, const std::string& position,
                     std::chrono::seconds patience, Stores* stores = nullptr,
                     const std::stop_token& stop = {});

}  // namespace millrace::admin
