#include "coordinator/record_json.h"
#include "server/admin/cursors.h"
#include "server/admin/passage.h"
#include "server/admin/snapshots.h"
#include "server/api/answers.h"
#include "server/api/operations.h"

namespace millrace::api {
namespace {

// Throws NotFound for a client that has never subscribed.
int16_t KnownConsumer(const Call& call, const admin::AdminContext& context) {
  const int16_t id = context.IdOfConsumer(call.names.at(1));
  if (!context.record().consumers.contains(id) && context.FindOutput(id) == nullptr)
    throw admin::NotFound(
        fmt::format("{} has no consumer {}", call.destination(), call.names.at(1)));
  return id;
}

Json PositionJson(const std::optional<Position>& position) {
  if (!position) return {};
  return {{"file", position->file},
          {"offset", position->offset},
          {"gtids", position->gtids ? Json(position->gtids->ToString()) : Json()},
          {"time", position->timestamp != 0 ? Json(position->timestamp) : Json()}};
}

Json SnapshotJson(const admin::AdminContext& context, int16_t id) {
  const auto consumer = context.record().consumers.find(id);
  const auto summary = consumer != context.record().consumers.end()
                           ? coordinator::SnapshotSummary::Of(consumer->second)
                           : std::nullopt;
  return {{"snapshot", summary ? coordinator::SummaryToJson(*summary) : Json()}};
}

Json Control(Call& call, admin::SnapshotAction action) {
  const std::optional<uint32_t> rate = call.Number("rate");
  admin::AdminContext context = call.Open();
  const int16_t id = KnownConsumer(call, context);
  admin::ControlSnapshot(context, id, action, rate);
  context.Reread();
  return SnapshotJson(context, id);
}

std::string SummaryOf(const admin::MovePlan& plan) {
  if (plan.effect == admin::MovePlan::Effect::kNewCursor)
    return "It has no cursor yet, and begins there.";
  if (plan.effect == admin::MovePlan::Effect::kUnknownOrigin)
    return "Where it stood is not known, so this may skip changes.";
  if (plan.effect == admin::MovePlan::Effect::kIncomparable)
    return "The two positions cannot be compared, so this may skip changes.";
  return fmt::format("This replays {}, and skips {}{}.", plan.Replays(), plan.Skips(),
                     plan.to_present ? ", besides what is written until the move" : "");
}

}  // namespace

Json GetCursor(Call& call) {
  const admin::AdminContext context = call.Open();
  const int16_t id = KnownConsumer(call, context);
  const coordinator::DestinationRecord& record = context.record();
  return {
      {"consumer", call.names.at(1)},
      {"position", PositionJson(admin::PassageOf(record, id, {}).cursor)},
      {"previous", record.previous.contains(id) ? PositionJson(record.previous.at(id)) : Json()}};
}

Json MoveCursor(Call& call) {
  const std::string position = call.Text("position");
  const bool is_dry_run = call.Flag("dryRun");
  const bool is_confirmed = call.Flag("confirm");
  admin::AdminContext context = call.Open();
  const int16_t id = context.IdOfConsumer(call.names.at(1));
  const admin::MovePlan plan =
      OfMember("position", [&] { return admin::PlanMove(context, id, position); });
  Position to = plan.to;
  if (!is_dry_run) {
    if (plan.MaySkip() && !is_confirmed)
      Fail(ErrorKind::kRefused, "{} Send confirm: true to move it all the same", SummaryOf(plan));
    to = admin::Apply(context, plan);
    call.detail =
        fmt::format("from {} to {}", plan.from ? plan.from->Brief() : "nowhere", to.Brief());
  }
  if (to.timestamp == 0) to.timestamp = plan.to_time;
  return {{"moved", !is_dry_run},       {"from", PositionJson(plan.from)},
          {"to", PositionJson(to)},     {"maySkip", plan.MaySkip()},
          {"replays", plan.Replays()},  {"skips", plan.Skips()},
          {"summary", SummaryOf(plan)}, {"notes", call.notes}};
}

Json DeleteConsumer(Call& call) {
  const int16_t id = call.Open().IdOfConsumer(call.names.at(1));
  return AnswerRemoval(
      call, admin::RemoveClient(call.stores, call.destination(), id, call.Flag("dryRun")));
}

Json GetSnapshot(Call& call) {
  const admin::AdminContext context = call.Open();
  return SnapshotJson(context, KnownConsumer(call, context));
}

Json StartSnapshot(Call& call) {
  const admin::SnapshotOptions options{call.Text("tables"), call.Text("where", ""),
                                       call.Number("rate")};
  OfMember("tables", [&] {
    if (filter::TablePatterns(options.tables).empty())
      Fail(ErrorKind::kInvalid, "give a pattern for schema.table");
  });
  admin::AdminContext context = call.Open();
  const int16_t id = KnownConsumer(call, context);
  const admin::SnapshotSize size =
      OfMember("where", [&] { return admin::StartSnapshot(context, id, options); });
  call.detail = "of " + options.tables;
  return {{"tables", size.tables}, {"rows", size.rows}};
}

Json PauseSnapshot(Call& call) { return Control(call, admin::SnapshotAction::kPause); }
Json ResumeSnapshot(Call& call) { return Control(call, admin::SnapshotAction::kResume); }
Json CancelSnapshot(Call& call) { return Control(call, admin::SnapshotAction::kCancel); }

Json HasPassed(Call& call) {
  constexpr uint32_t kMostSeconds = 300;
  const std::string position = call.Text("position");
  const std::chrono::seconds patience(call.Number("wait", kMostSeconds).value_or(0));
  admin::AdminContext context = call.Open();
  const int16_t id = KnownConsumer(call, context);
  const admin::Passage passage = OfMember("position", [&] {
    return admin::AwaitPassage(context, id, position, patience, &call.stores, call.stop);
  });
  return {{"passed", passage.obstacle.empty()},
          {"reason", passage.obstacle},
          {"position", PositionJson(passage.position)},
          {"cursor", PositionJson(passage.cursor)}};
}

}  // namespace millrace::api
