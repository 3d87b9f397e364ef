#include "server/admin/definitions.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"

namespace millrace::cli {
namespace {

void PrintDifferences(const admin::DefinitionComparison& comparison) {
  for (const std::string& key : comparison.differing_keys) {
    const auto shown = [&key](const coordinator::Definition& definition) {
      return definition.contains(key) ? "'" + definition.at(key) + "'" : "the default";
    };
    Print("{} is {} in the cluster, and {} in these files", key, shown(comparison.stored),
          shown(comparison.files));
  }
}

ExitCode ShowDefinition(const DestinationArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  const admin::DefinitionComparison comparison = admin::CompareDefinition(context);
  if (comparison.revision == 0) {
    PrintLine("The cluster has no definition of it yet.");
    return kSuccess;
  }
  Print("Revision {} of {}", comparison.revision, context.settings().name);
  for (const auto& [key, value] : comparison.stored) Print("  {} = {}", key, value);
  PrintDifferences(comparison);
  if (comparison.differing_keys.empty()) PrintLine("These files hold the same.");
  return kSuccess;
}

ExitCode SetDefinition(const DestinationArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  const std::optional<admin::DefinitionComparison> comparison = admin::PlanDefinition(context);
  if (comparison) {
    PrintDifferences(*comparison);
  } else {
    PrintLine("The stored definition is damaged, and what it held is not known.");
  }
  const bool is_same = comparison && comparison->differing_keys.empty();
  if (!is_same && !arguments.confirmed) return AskForConfirmation();
  Print("These files are revision {}, by which the cluster goes.", admin::SetDefinition(context));
  return kSuccess;
}

}  // namespace

void AddDefinition(CLI::App& app) {
  CLI::App& group =
      *app.add_subcommand("definition", "Show and set what a cluster delivers for a destination");
  group.require_subcommand(1);
  AddAction(group, "show", "Print the current revision, and how these files differ",
            ShowDefinition);
  auto [set, arguments] =
      AddAction(group, "set", "Make these files the current revision", SetDefinition);
  set.add_flag("--yes", arguments.confirmed, "Even if that changes it");
  group.footer("Example:\n  millrace definition set --conf conf --yes");
}

}  // namespace millrace::cli
