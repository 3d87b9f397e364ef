#include "base/text.h"
#include "server/admin/cursors.h"
#include "server/admin/passage.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

struct CursorArguments : DestinationArguments {
  std::string position;
  std::string gtids;
  bool is_dry_run = false;
  uint32_t wait = 0;
};

constexpr std::string_view kIncompleteNote =
    "Cursors were lost, so consumers that have none are refused. Set theirs, and then run "
    "`millrace cursor admit`.";

void PrintCursor(const Cursor& cursor) {
  PrintLine("  position  " + cursor.acknowledged.value_or(cursor.position).ToString());
  if (cursor.position.timestamp != 0) {
    PrintLine("  time      " + FormatTime(cursor.position.timestamp));
  }
  if (cursor.acknowledged) PrintLine("  open XA   since " + cursor.position.ToString());
  PrintLine("  schema    " +
            (cursor.foreign() ? "none yet; Canal left this cursor" : cursor.schema_version));
}

void PrintMove(const admin::MovePlan& plan) {
  using enum admin::MovePlan::Effect;
  if (!plan.from) return;
  PrintLine("From:    " + plan.from->ToString());
  PrintLine("To:      " + plan.to.ToString());
  if (plan.from->timestamp != 0 && plan.to_time != 0)
    Print("Time:    from {} to {}", FormatTime(plan.from->timestamp), FormatTime(plan.to_time));
  if (plan.effect == kByGtids) {
    PrintLine("Replays: " + plan.Replays());
    PrintLine("Skips:   " + plan.Skips());
  }
  if (plan.effect == kReplays) PrintLine("Replays all between the two, and skips nothing.");
  if (plan.effect == kSkips) PrintLine("Skips all between the two.");
  if (plan.effect == kIncomparable)
    PrintLine("The two cannot be compared, so this may skip changes.");
}

ExitCode ShowCursors(const CursorArguments& arguments) {
  const admin::AdminContext context = arguments.Open();
  if (!context.record().IsWorthStoring()) PrintLine("The destination has not started yet.");
  const coordinator::DestinationRecord record =
      admin::ListCursors(context, arguments.Named(context));
  if (record.start) {
    PrintLine("start");
    PrintCursor(*record.start);
  }
  for (const auto& [id, consumer] : record.consumers) {
    Print("{}{}", record.LabelOf(id), consumer.subscribed ? "" : ", not subscribed");
    if (!consumer.filter.empty()) PrintLine("  filter    " + consumer.filter);
    if (consumer.cursor) PrintCursor(*consumer.cursor);
    if (!consumer.damage.empty()) PrintLine("  damaged   " + consumer.damage);
  }
  for (const auto& [id, position] : record.previous) {
    Print("previous of {}: {}", record.LabelOf(id), position.ToString());
  }
  if (!record.accepted.empty()) PrintLine("accepted: " + record.accepted.ToString());
  if (!record.installation.empty() && context.settings().history.shared) {
    PrintLine("installation: " + record.installation);
  }
  if (record.incomplete) PrintLine(kIncompleteNote);
  return kSuccess;
}

ExitCode SetCursor(const CursorArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  const admin::MovePlan plan =
      admin::PlanMove(context, context.Client(arguments.Named(context)), arguments.position);
  Print("{} of {}", Capitalized(context.LabelOf(plan.client_id)), context.settings().name);
  PrintMove(plan);
  if (arguments.is_dry_run) {
    PrintLine("Nothing was changed.");
    return kSuccess;
  }
  if (plan.MaySkip() && !arguments.confirmed) {
    if (!plan.from) PrintLine("Where it stood is not known, so this may skip changes.");
    return AskForConfirmation();
  }
  PrintLine("The cursor is now " + admin::Apply(context, plan).ToString());
  if (context.record().incomplete) PrintLine(kIncompleteNote);
  return kSuccess;
}

ExitCode RemoveCursor(const CursorArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  const admin::RemovalPlan plan =
      admin::PlanRemoval(context, context.Client(arguments.Named(context)));
  Print("{} of {}", Capitalized(context.LabelOf(plan.client_id)), context.settings().name);
  if (plan.cursor) PrintCursor(*plan.cursor);
  PrintLine("If it subscribes again, it skips all from there to the present.");
  if (!arguments.confirmed) return AskForConfirmation();
  admin::Apply(context, plan);
  PrintLine("The cursor was removed.");
  return kSuccess;
}

ExitCode HasPassed(const CursorArguments& arguments) {
  admin::Stores stores(arguments.conf.Load());
  admin::AdminContext context(stores, admin::ChooseDestination(stores, arguments.destination),
                              PrintLine);
  const int16_t id = context.Client(arguments.Named(context));
  const admin::Passage passage = admin::AwaitPassage(context, id, arguments.position,
                                                     std::chrono::seconds(arguments.wait), &stores);
  const std::string label = Capitalized(context.LabelOf(id));
  if (passage.obstacle.empty()) {
    Print("{} has passed {}", label, passage.position.Brief());
    return kSuccess;
  }
  Print("{} has not passed {}: {}", label, passage.position.Brief(), passage.obstacle);
  return kFailure;
}

ExitCode AdmitConsumers(const CursorArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  if (!admin::NeedsAdmission(context)) {
    PrintLine("Consumers without a cursor are admitted already.");
    return kSuccess;
  }
  Print(
      "{} has the cursors of {}. Any other consumer will start as a new one, and skip what it has "
      "not had.",
      context.settings().name, Counted(context.record().consumers.size(), "consumer"));
  if (!arguments.confirmed) return AskForConfirmation();
  admin::Admit(context);
  PrintLine("Consumers without a cursor are admitted.");
  return kSuccess;
}

ExitCode AcceptGtids(const CursorArguments& arguments) {
  const GtidSet waived = admin::ParseWaiver(arguments.gtids);
  admin::AdminContext context = arguments.Open();
  const admin::WaiverPlan plan = admin::PlanWaiver(context, waived);
  for (const std::string& obstacle : plan.obstacles) PrintLine(obstacle);
  if (!plan.helps) {
    PrintLine("Nothing was changed.");
    return kFailure;
  }
  admin::Apply(context, plan);
  PrintLine("Accepted " + waived.ToString());
  return plan.obstacles.empty() ? kSuccess : kFailure;
}

}  // namespace

void AddCursor(CLI::App& app) {
  CLI::App& group = *app.add_subcommand("cursor", "Show, move and remove consumers' cursors");
  group.require_subcommand(1);
  auto [show, showing] = AddAction(group, "show", "Print the cursors", ShowCursors);
  AddConsumer(show, showing);

  auto [set, setting] = AddAction(group, "set", "Move a cursor", SetCursor);
  set.add_option("position", setting.position, std::string("'previous', ") + kPositionHelp)
      ->required();
  AddConsumer(set, setting);
  set.add_flag("--yes", setting.confirmed, "Even if that skips");

  set.add_flag("--dry-run", setting.is_dry_run, "Only say what would be replayed or skipped");

  auto [passed, passing] =
      AddAction(group, "passed", "Exit with 0 if a consumer has all up to a position", HasPassed);
  passed.add_option("position", passing.position, kPositionHelp)->required();
  AddConsumer(passed, passing);
  passed.add_option("--wait", passing.wait, "Wait for up to that long")->type_name("SECONDS");

  auto [remove, removing] = AddAction(group, "remove", "Forget a consumer", RemoveCursor);
  AddConsumer(remove, removing);
  remove.add_flag("--yes", removing.confirmed, "Even if that skips");

  auto [accept, accepting] = AddAction(
      group, "accept", "Do without transactions that the source lacks or has purged", AcceptGtids);
  accept.add_option("--gtids", accepting.gtids, "Exactly those to do without")
      ->type_name("SET")
      ->required();

  auto [admit, admitting] = AddAction(
      group, "admit", "After cursors were lost, let consumers that have none start afresh",
      AdmitConsumers);
  admit.add_flag("--yes", admitting.confirmed, "Even though they may skip");
  group.footer(
      "Examples:\n  millrace cursor set '2025-01-31 18:00:00' --conf conf\n"
      "  millrace cursor set now --conf conf --client-id 1001 --yes");
}

}  // namespace millrace::cli
