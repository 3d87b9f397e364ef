#include "server/admin/cursors.h"

#include "server/destination/output_cursors.h"
#include "server/failover/waiver.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::admin {
namespace {

using coordinator::DestinationRecord;

constexpr size_t kMostTablesNamed = 10;

const coordinator::ConsumerRecord& RequireClient(const DestinationRecord& record,
                                                 int16_t client_id) {
  const auto found = record.consumers.find(client_id);
  if (found == record.consumers.end())
    Fail(ErrorKind::kRefused, "client {} has no cursor", client_id);
  return found->second;
}

// Where the consumer would go on now; nothing if that is the present, or is not known.
std::optional<Cursor> CursorOf(const DestinationRecord& record, int16_t client_id) {
  const auto found = record.consumers.find(client_id);
  if (found != record.consumers.end() && (found->second.cursor || !found->second.damage.empty())) {
    return found->second.cursor;
  }
  return !record.incomplete && record.BeginsAtStart(client_id) ? record.start : std::nullopt;
}

void KeepPrevious(DestinationRecord& record, int16_t client_id) {
  if (const std::optional<Cursor> old = CursorOf(record, client_id)) {
    record.previous[client_id] = old->position;
  }
}

Position TargetOf(AdminContext& context, int16_t client_id, const std::string& text) {
  if (text != "previous") return context.Locate(text);
  const auto found = context.record().previous.find(client_id);
  if (found == context.record().previous.end()) {
    Fail(ErrorKind::kInvalid, "the cursor of client {} was never set or removed", client_id);
  }
  const Position& position = found->second;
  const bool of_canal = position.server_uuid.empty() && !position.file.empty();
  return of_canal ? source::LocateForeign(context.source(), position) : position;
}

void NoteUnknownTables(AdminContext& context, const Cursor& cursor) {
  const filter::TableFilter tables = context.Options().tables;
  const tsdb::Schema schema = context.SchemaOf(cursor);
  size_t count = 0;
  for (const auto& table : schema.Tables()) {
    if (table->known() || !tables.Allows(table->name.database, table->name.table)) continue;
    if (++count > kMostTablesNamed) return context.Note("More tables are not known there.");
    context.Note(fmt::format("{} is not known there ({}); rows of it may stop the stream.",
                             table->name.ToString(), table->unknown_reason));
  }
}

// No stream reads the DDL that a cursor jumps over, yet a column renamed there must stay masked.
std::shared_ptr<binlog::Masks> MasksAt(AdminContext& context, const Position& to) {
  std::shared_ptr<binlog::Masks> masks = context.Options().masks;
  masks->Adopt(context.record().masks);
  try {
    history::FollowMasks(context.source(), context.record().NewestCursor(), to, *masks);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    context.Note(
        "The skipped binlog cannot be read, so masks do not follow its renames; run `millrace "
        "check`.");
  }
  return masks;
}

void MergeMasks(binlog::Masks& masks, DestinationRecord& record) {
  masks.Adopt(record.masks);
  record.masks = masks.lineage();
}

}  // namespace

DestinationRecord ListCursors(const AdminContext& context, std::optional<int16_t> client_id) {
  DestinationRecord record = context.record();
  if (!client_id) return record;
  RequireClient(record, *client_id);
  const auto of_another = [client_id](const auto& entry) { return entry.first != client_id; };
  std::erase_if(record.consumers, of_another);
  std::erase_if(record.previous, of_another);
  record.start.reset();
  return record;
}

bool MovePlan::MaySkip() const {
  if (effect == Effect::kNewCursor) return false;
  if (to_present) return true;  // The present moves on while its definitions are read.
  return effect == Effect::kByGtids ? !skipped.empty() : effect != Effect::kReplays;
}

std::string MovePlan::Replays() const {
  if (effect == Effect::kByGtids) return replayed.empty() ? "nothing" : replayed.ToString();
  if (effect == Effect::kReplays) return "all between the two positions";
  return effect == Effect::kSkips || effect == Effect::kNewCursor ? "nothing" : "not known";
}

std::string MovePlan::Skips() const {
  if (effect == Effect::kByGtids) return skipped.empty() ? "nothing" : skipped.ToString();
  if (effect == Effect::kSkips) return "all between the two positions";
  return effect == Effect::kReplays || effect == Effect::kNewCursor ? "nothing" : "not known";
}

MovePlan PlanMove(AdminContext& context, int16_t client_id, const std::string& position) {
  const Position target = TargetOf(context, client_id, position);
  context.source().Check({target});
  MovePlan plan = PlanMoveTo(context.record(), client_id, target, position == "now");
  plan.to_time =
      target.timestamp != 0 ? target.timestamp : source::TimeAfter(context.source(), target);
  return plan;
}

MovePlan PlanMoveTo(const DestinationRecord& record, int16_t client_id, const Position& to,
                    bool to_present) {
  using enum MovePlan::Effect;
  MovePlan plan{.client_id = client_id, .to = to, .to_present = to_present};
  const std::optional<Cursor> old = CursorOf(record, client_id);
  if (!old) {
    plan.effect = record.consumers.contains(client_id) ? kUnknownOrigin : kNewCursor;
    return plan;
  }
  const Position& from = plan.from.emplace(old->acknowledged.value_or(old->position));
  if (from.gtids && to.gtids) {
    plan.effect = kByGtids;
    plan.replayed = from.gtids->Minus(*to.gtids);
    plan.skipped = to.gtids->Minus(*from.gtids);
  } else if (from.ProvablyCovers(to)) {
    plan.effect = kReplays;
  } else {
    plan.effect = to.ProvablyCovers(from) ? kSkips : kIncomparable;
  }
  return plan;
}

Position Apply(AdminContext& context, const MovePlan& plan) {
  context.HoldOffPruning();
  const Cursor cursor = plan.to_present
                            ? history::StartAtPresent(context.source(), context.schemas())
                            : context.StartAt(plan.to);
  NoteUnknownTables(context, cursor);
  StoreMove(context, plan.client_id, cursor, *MasksAt(context, cursor.position));
  return cursor.position;
}

void StoreMove(AdminContext& context, int16_t client_id, const Cursor& cursor,
               binlog::Masks& masks) {
  context.EditCursor(client_id, [&](DestinationRecord& record) {
    MergeMasks(masks, record);
    KeepPrevious(record, client_id);
    const config::OutputSettings* output = context.FindOutput(client_id);
    if (output != nullptr && !destination::ConflictOf(*output, record).empty()) output = nullptr;
    auto& consumer = record.consumers.try_emplace(client_id, "", false).first->second;
    const std::optional<SnapshotProgress> progress =
        consumer.cursor ? consumer.cursor->snapshot : std::nullopt;
    consumer.cursor = cursor;
    consumer.cursor->snapshot = progress;
    consumer.damage.clear();
    consumer.edit = record.edits;
    if (output == nullptr) return;
    destination::Place(*output, std::nullopt, record);
    record.outputs.at(output->name).is_new = false;
  });
}

void PlaceNewOutputs(AdminContext& context) {
  const auto& outputs = context.settings().outputs;
  const auto is_new = [](const DestinationRecord& record, const config::OutputSettings& output) {
    return !record.incomplete && !record.HasCursor(output.client_id) &&
           !record.BeginsAtStart(output.client_id) &&
           destination::ConflictOf(output, record).empty();
  };
  if (std::ranges::none_of(outputs,
                           [&](const auto& each) { return is_new(context.record(), each.second); }))
    return;
  context.HoldOffPruning();
  const Cursor present = history::StartAtPresent(context.source(), context.schemas());
  const std::shared_ptr<binlog::Masks> masks = MasksAt(context, present.position);
  context.Edit([&](DestinationRecord& record) {
    MergeMasks(*masks, record);
    for (const auto& [name, output] : outputs) {
      if (is_new(record, output)) destination::Place(output, present, record);
    }
  });
}

RemovalPlan PlanRemoval(const AdminContext& context, int16_t client_id) {
  return {client_id, RequireClient(context.record(), client_id).cursor,
          client_id == coordinator::kCanalClientId || context.record().consumers.size() == 1};
}

void Apply(AdminContext& context, const RemovalPlan& plan) {
  std::optional<Cursor> start;
  if (plan.renews_start) start = history::StartAtPresent(context.source(), context.schemas());
  const auto masks = start ? MasksAt(context, start->position) : nullptr;
  context.EditCursor(plan.client_id, [&](DestinationRecord& record) {
    if (masks) MergeMasks(*masks, record);
    KeepPrevious(record, plan.client_id);
    record.consumers.erase(plan.client_id);
    if (const std::string output = record.OutputOf(plan.client_id);
        !output.empty() && !context.settings().outputs.contains(output)) {
      record.outputs.erase(output);
      record.previous.erase(plan.client_id);
    }
    if (start) record.start = start;
  });
}

bool NeedsAdmission(const AdminContext& context) {
  return context.record().incomplete || !context.record().IsWorthStoring();
}

void Admit(AdminContext& context) {
  context.Edit([](DestinationRecord& record) { record.incomplete = false; });
}

GtidSet ParseWaiver(const std::string& gtids) {
  GtidSet waived = GtidSet::Parse(gtids);
  if (waived.empty()) Fail(ErrorKind::kInvalid, "--gtids names no transaction");
  return waived;
}

WaiverPlan PlanWaiver(AdminContext& context, const GtidSet& waived) {
  const DestinationRecord& record = context.record();
  record.RequireIntact();
  context.HoldOffPruning();
  source::Source& source = context.source();
  source.Refresh();
  WaiverPlan plan{waived};
  // Returns the new cursor if it differs, and the source can serve it.
  const auto waive = [&](const std::string& label, const Cursor& cursor) -> std::optional<Cursor> {
    try {
      Cursor next = failover::Waive(cursor, source.facts(), waived);
      source.Check(next);
      if (next.position != cursor.position && !cursor.foreign()) {
        next.schema_version = context.StartAt(next.position).schema_version;
      }
      context.Note(fmt::format("{} goes on at {}", label, next.position.ToString()));
      if (next != cursor) return next;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      plan.obstacles.push_back(fmt::format("{} is still blocked: {}", label, error.what()));
    }
    return std::nullopt;
  };
  for (const auto& [id, consumer] : record.consumers) {
    if (!consumer.cursor) continue;
    if (const auto next = waive(record.OutputOf(id).empty() ? fmt::format("Client {}", id)
                                                            : "Output " + record.OutputOf(id),
                                *consumer.cursor))
      plan.changed[id] = *next;
  }
  if (record.start && !record.HasCursor(coordinator::kCanalClientId)) {
    plan.start = waive("The start", *record.start);
  }
  plan.helps = plan.obstacles.size() != record.LiveCursors().size();
  return plan;
}

void Apply(AdminContext& context, const WaiverPlan& plan) {
  // Each cursor gets its own edit, since all together may be too large for one ZooKeeper write.
  for (const auto& [id, consumer] : context.record().consumers) {
    if (!consumer.cursor) continue;
    context.EditCursor(id, [&](DestinationRecord& record) {
      if (plan.changed.contains(id)) {
        KeepPrevious(record, id);
        record.consumers.at(id).cursor = plan.changed.at(id);
      }
      // Every stream restarts: its buffer may hold lost transactions beyond its cursor.
      record.consumers.at(id).edit = record.edits;
    });
  }
  context.EditCursor(std::nullopt, [&](DestinationRecord& record) {
    record.accepted.Add(plan.waived);
    if (plan.start) record.start = plan.start;
  });
}

}  // namespace millrace::admin
