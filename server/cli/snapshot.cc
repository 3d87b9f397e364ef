#include <algorithm>
#include <array>

#include "base/text.h"
#include "server/admin/snapshots.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

struct SnapshotArguments : DestinationArguments, admin::SnapshotOptions {
  std::vector<std::string> words;  // A destination and an action, in any order.
};

constexpr std::array<std::string_view, 4> kSnapshotActions = {"status", "pause", "resume",
                                                              "cancel"};

ExitCode ShowSnapshots(const admin::AdminContext& context, std::optional<int16_t> client_id) {
  const auto snapshots = admin::ListSnapshots(context, client_id);
  if (snapshots.empty()) PrintLine("There is no consumer yet.");
  for (const auto& [id, summary] : snapshots) {
    Print("{}: {}", context.LabelOf(id), summary ? summary->ToString() : "no snapshot");
  }
  return kSuccess;
}

ExitCode Snapshot(const SnapshotArguments& arguments) {
  std::vector<std::string> words = arguments.words;
  const auto is_action = [](const std::string& word) {
    return std::ranges::count(kSnapshotActions, word) > 0;
  };
  if (words.size() == 2 && !is_action(words[1])) std::swap(words[0], words[1]);
  const bool has_action = arguments.tables.empty() && !words.empty() && is_action(words.back());
  if (words.size() > (has_action ? 2 : 1))
    Fail(ErrorKind::kInvalid,
         "name a destination, and either --tables or one of status, pause, resume and cancel");
  const std::string action = has_action ? words.back() : "";
  DestinationArguments target{arguments.conf, arguments.destination};
  if (words.size() > (has_action ? 1 : 0)) target.destination = words[0];
  admin::AdminContext context = target.Open();
  if (action == "status") return ShowSnapshots(context, arguments.Named(context));
  const int16_t client_id = context.Client(arguments.Named(context));
  if (action.empty()) {
    const admin::SnapshotSize size = admin::StartSnapshot(context, client_id, arguments);
    Print("{} gets a snapshot of {}, with about {}.", Capitalized(context.LabelOf(client_id)),
          Counted(size.tables, "table"), Counted(size.rows, "row"));
    return kSuccess;
  }
  using enum admin::SnapshotAction;
  const auto [change, outcome] = action == "pause"    ? std::pair(kPause, "is paused")
                                 : action == "resume" ? std::pair(kResume, "goes on")
                                                      : std::pair(kCancel, "is cancelled");
  admin::ControlSnapshot(context, client_id, change, arguments.rate);
  Print("The snapshot of {} {}.", context.LabelOf(client_id), outcome);
  return kSuccess;
}

}  // namespace

void AddSnapshot(CLI::App& app) {
  auto [snapshot, arguments] =
      AddCommand(app, "snapshot", "Send a consumer the rows that tables hold", Snapshot);
  AddConf(snapshot, arguments.conf);
  snapshot.add_option(
      "NAME", arguments.words,
      "The destination; then status, pause, resume or cancel, unless --tables is given");
  snapshot.add_option("--destination", arguments.destination,
                      "The same, as other commands take it");
  AddPatterns(snapshot, "--tables", arguments.tables);
  snapshot.add_option("--where", arguments.where, "Only the rows for which this holds")
      ->type_name("SQL");
  AddConsumer(snapshot, arguments);
  snapshot.add_option("--rate", arguments.rate,
                      "Rows a second at most, also with resume; 0 for no limit");
  snapshot.footer(
      "Examples:\n  millrace snapshot example --conf conf --tables 'shop\\.orders'\n"
      "  millrace snapshot example status --conf conf");
}

}  // namespace millrace::cli
