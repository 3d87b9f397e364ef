#include "server/admin/outputs.h"
#include "base/text.h"
#include "coordinator/record_json.h"
#include "server/admin/bad_rows.h"
#include "server/admin/listing.h"
#include "server/cli/edit_arguments.h"
#include "server/cli/printer.h"
#include "server/cli/status_table.h"

namespace millrace::cli {
namespace {

// The stores of a command, and the destination that it means.
struct Chosen {
  explicit Chosen(const EditArguments& arguments)
      : stores(arguments.conf.Load()),
        destination(admin::ChooseDestination(stores, arguments.destination)) {}

  admin::Stores stores;
  std::string destination;
};

void PrintRow(const admin::ListedRow& listed, std::string_view state) {
  const BadRow& row = listed.row;
  Print("{}  {}: {}.{} {} at {}, since {}", listed.id, state, row.table.first, row.table.second,
        row.key.empty() ? "(no key)" : row.key, row.position, FormatTime(listed.time));
  PrintLine("    " + row.reason);
}

ExitCode ListOutputs(const EditArguments& arguments) {
  Chosen chosen(arguments);
  const nlohmann::json outputs = admin::ListOutputs(chosen.stores, chosen.destination);
  if (arguments.json) {
    fmt::print("{}\n", coordinator::JsonText({{"outputs", outputs}}));
  } else {
    PrintOutputs(outputs);
  }
  return kSuccess;
}

ExitCode CheckOutput(const EditArguments& arguments) {
  Chosen chosen(arguments);
  const auto changed = [&] {
    const admin::Properties all =
        admin::RequireManaged(chosen.stores, chosen.destination).current().properties;
    return admin::ValidateOutput(
        chosen.stores, chosen.destination, arguments.output,
        arguments.PropertiesOver(admin::PropertiesOfOutput(all, arguments.output)));
  };
  const config::DestinationSettings settings =
      arguments.has_properties() ? changed() : chosen.stores.Load(chosen.destination).settings;
  return PrintCheck([&](const auto& on_finding) {
    return admin::CheckOutput(chosen.stores, settings, arguments.output, on_finding);
  });
}

template <bool kCreates>
ExitCode DefineOutput(const EditArguments& arguments) {
  if (!arguments.has_properties()) Fail(ErrorKind::kInvalid, "give a file, --set or --unset");
  Chosen chosen(arguments);
  const auto change = [&arguments](admin::Properties& own) {
    if (kCreates && !own.empty())
      Fail(ErrorKind::kRefused, "the output {} exists already", arguments.output);
    if (!kCreates && own.empty())
      Fail(ErrorKind::kInvalid, "there is no output {}; create it", arguments.output);
    own = arguments.PropertiesOver(own);
  };
  return PrintChange(chosen.destination,
                     admin::EditOutput(chosen.stores, chosen.destination, arguments.output, change,
                                       arguments.Options()));
}

template <bool kPauses>
ExitCode PauseOutput(const EditArguments& arguments) {
  Chosen chosen(arguments);
  admin::SetPaused(chosen.stores, chosen.destination, arguments.output, kPauses);
  Print("Output {} {}.", arguments.output, kPauses ? "is paused" : "goes on");
  return kSuccess;
}

ExitCode RemoveOutput(const EditArguments& arguments) {
  Chosen chosen(arguments);
  const admin::EditOptions options{LocalAuthor(), "Remove the output " + arguments.output};
  return ConfirmRemoval("the output " + arguments.output, arguments.confirmed,
                        [&](bool is_dry_run) {
                          return admin::RemoveOutput(chosen.stores, chosen.destination,
                                                     arguments.output, options, is_dry_run);
                        });
}

ExitCode ListRows(const EditArguments& arguments) {
  Chosen chosen(arguments);
  const bool is_blocked = admin::MayBeBlockedByRow(
      admin::StatusOfOutput(chosen.stores, chosen.destination, arguments.output));
  admin::AdminContext context(chosen.stores, chosen.destination, PrintLine);
  const admin::BadRows rows = admin::ListBadRows(context, arguments.output, is_blocked);
  if (rows.blocking) {
    PrintRow(*rows.blocking, "blocking");
    Print("    to go on without it: millrace output set-aside {} {}", arguments.output,
          rows.blocking->id);
  }
  for (const admin::ListedRow& row : rows.set_aside)
    PrintRow(row, row.is_retrying ? "retrying" : "set aside");
  if (!rows.blocking && rows.set_aside.empty())
    PrintLine("No row blocks it, and none is set aside.");
  return kSuccess;
}

ExitCode SetRowAside(const EditArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  PrintRow(admin::SetRowAside(context, arguments.output, arguments.id), "set aside");
  Print("Once the cause is mended, run `millrace output retry {}`.", arguments.output);
  return kSuccess;
}

ExitCode DiscardRow(const EditArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  if (arguments.confirmed) {
    PrintRow(admin::DiscardRow(context, arguments.output, arguments.id), "discarded");
    return kSuccess;
  }
  const std::vector<admin::ListedRow> rows =
      admin::ListBadRows(context, arguments.output, false).set_aside;
  const auto row = std::ranges::find(rows, arguments.id, &admin::ListedRow::id);
  if (row == rows.end())
    Fail(ErrorKind::kInvalid, "output {} has no row {} set aside", arguments.output, arguments.id);
  PrintRow(*row, "set aside");
  PrintLine("The output would lack this row for good.");
  return AskForConfirmation();
}

ExitCode RetryRows(const EditArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  Print("Output {} gets {} again.", arguments.output,
        Counted(admin::RetryRows(context, arguments.output), "row"));
  return kSuccess;
}

ExitCode ListStatements(const EditArguments& arguments) {
  const std::vector<apply::PendingStatement> statements =
      admin::ListStatements(arguments.Open(), arguments.output);
  for (const apply::PendingStatement& statement : statements) {
    Print("{}  {} at {}: {}", statement.id, statement.is_held ? "held" : "under way",
          statement.position, statement.text);
    if (!statement.is_held) continue;
    PrintLine("    because " + statement.reason);
    Print("    to run it:  millrace output approve {} {}", arguments.output, statement.id);
    Print("    to skip it: millrace output skip {} {}", arguments.output, statement.id);
  }
  if (statements.empty()) PrintLine("No statement is held.");
  return kSuccess;
}

template <bool kApproves>
ExitCode DecideStatement(const EditArguments& arguments) {
  Print("{}: {}", kApproves ? "Approved" : "Skipped",
        admin::DecideStatement(arguments.Open(), arguments.output, arguments.id, kApproves));
  return kSuccess;
}

}  // namespace

void AddOutputs(CLI::App& app) {
  CLI::App& group =
      *app.add_subcommand("output", "List, define, pause and remove a destination's outputs");
  group.require_subcommand(1);
  const auto add = [&group](const char* name, const char* help,
                            ExitCode (*run)(const EditArguments&)) {
    auto added = AddAction(group, name, help, run);
    added.first.add_option("NAME", added.second.output, "The output")->required();
    return added;
  };
  const auto add_with_id = [&add](const char* name, const char* help,
                                  ExitCode (*run)(const EditArguments&)) {
    auto added = add(name, help, run);
    added.first.add_option("ID", added.second.id, "As `rows` or `statements` shows it")->required();
    return added;
  };
  auto [list, listing] = AddAction(group, "list", "List them, with their states", ListOutputs);
  list.add_flag("--json", listing.json, "Print it as JSON");
  auto [check, checking] = add("check", "Try it, or a change to it, and save nothing", CheckOutput);
  AddProperties(check, checking);
  for (auto [command, arguments] :
       {add("create", "Add one to a destination of the admin API", DefineOutput<true>),
        add("change", "Change its keys", DefineOutput<false>)}) {
    AddProperties(command, arguments);
    AddEditOptions(command, arguments);
  }
  add("pause", "Stop it, and keep its cursor", PauseOutput<true>);
  add("resume", "Go on after a pause", PauseOutput<false>);
  auto [remove, removing] = add("remove", "Delete it with its cursor", RemoveOutput);
  remove.add_flag("--yes", removing.confirmed, "Without it, only say what would be lost");
  add("rows", "Print the row that blocks it, and those that are set aside", ListRows);
  add_with_id("set-aside", "Go on without the row that blocks it", SetRowAside);
  add("retry", "Send the rows that are set aside again", RetryRows);
  auto [discard, discarding] =
      add_with_id("discard", "Give up a row that is set aside", DiscardRow);
  discard.add_flag("--yes", discarding.confirmed, "Even though the output then lacks it for good");
  add("statements", "Print the DDL that a mysql output holds", ListStatements);
  add_with_id("approve", "Let a held statement run", DecideStatement<true>);
  add_with_id("skip", "Pass over a held statement", DecideStatement<false>);
  group.footer(
      "Examples:\n  millrace output create bi --conf conf --set type=kafka --set "
      "url=kafka://k1:9092 "
      "--set topic=changes\n  millrace output pause bi --conf conf --destination shop");
}

}  // namespace millrace::cli
