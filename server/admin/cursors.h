#pragma once

#include <map>

#include "server/admin/admin_context.h"
#include "server/binlog/masks.h"

// These operations show and change consumers' cursors. A move, a removal and a waiver each have a
// plan, which moves no cursor and so serves as a dry run. Show the plan, get the operator's consent
// if it may skip changes, and Apply it with the same context. Apply throws kRefused if another
// operator has changed the cursor meanwhile.

namespace millrace::admin {

// The record, or the part of it that concerns one client. Throws kRefused for an unknown client.
coordinator::DestinationRecord ListCursors(const AdminContext& context,
                                           std::optional<int16_t> client_id);

struct MovePlan {
  enum class Effect {
    kNewCursor,      // The client is new, and would have begun at the present.
    kUnknownOrigin,  // The client's cursor is missing or damaged.
    kByGtids,        // See `replayed` and `skipped`.
    kReplays,
    kSkips,
    kIncomparable,  // The positions are on different servers.
  };

  int16_t client_id = 0;
  std::optional<Position> from;
  Position to;
  uint32_t to_time = 0;     // For people: that of `to`, or else of the transaction after it.
  bool to_present = false;  // Then Apply takes the present afresh, which may be beyond `to`.
  Effect effect = Effect::kNewCursor;
  GtidSet replayed;
  GtidSet skipped;

  bool MaySkip() const;
  std::string Replays() const;  // These two are for people.
  std::string Skips() const;
};

// `position` is "previous", or what AdminContext::Locate takes. Throws kInvalid for a bad one, and
// kRefused if the source cannot serve from there.
MovePlan PlanMove(AdminContext& context, int16_t client_id, const std::string& position);
// Returns the new position. It notes the tables whose definitions are not known there.
Position Apply(AdminContext& context, const MovePlan& plan);

// The steps of those two that need no source. `masks` know the renames up to the new cursor.
MovePlan PlanMoveTo(const coordinator::DestinationRecord& record, int16_t client_id,
                    const Position& to, bool to_present);
void StoreMove(AdminContext& context, int16_t client_id, const Cursor& cursor,
               binlog::Masks& masks);

// Gives the present to each output that has no cursor, as a leader would if there were one.
void PlaceNewOutputs(AdminContext& context);

// A removal may always skip changes, since a consumer that comes back begins at the present.
struct RemovalPlan {
  int16_t client_id = 0;
  std::optional<Cursor> cursor;
  // Whether the consumer would come back to the destination's start. That then moves to the
  // present, because the old start was consumed long ago and may have been pruned.
  bool renews_start = false;
};

// Throws kRefused for an unknown client.
RemovalPlan PlanRemoval(const AdminContext& context, int16_t client_id);
void Apply(AdminContext& context, const RemovalPlan& plan);

// After cursors were lost, a consumer without one is refused, since it may not be new. Admission
// lets it start afresh, which may skip changes.
bool NeedsAdmission(const AdminContext& context);
void Admit(AdminContext& context);

// A waiver lets consumers go on without transactions that the source lacks or has purged.
struct WaiverPlan {
  GtidSet waived;
  std::map<int16_t, Cursor> changed;
  std::optional<Cursor> start;         // Set if that changes too.
  std::vector<std::string> obstacles;  // A sentence for each cursor that would still be blocked.
  bool helps = false;                  // False if that is all of them; then do not apply it.
};

// Throws kInvalid for a bad or empty set.
GtidSet ParseWaiver(const std::string& gtids);
// Notes where each cursor would go on, and stores the schema versions of those places.
WaiverPlan PlanWaiver(AdminContext& context, const GtidSet& waived);
void Apply(AdminContext& context, const WaiverPlan& plan);

}  // namespace millrace::admin
