#include "server/destination/definition.h"

#include "server/cli/admin_context.h"
#include "server/destination/destination.h"

namespace millrace::cli {
namespace {

coordinator::DefinitionStore RequireDefinitions(AdminContext& context) {
  std::optional<coordinator::DefinitionStore> store = context.OpenDefinitions();
  if (!store) {
    Fail(ErrorKind::kInvalid,
         "canal.zkServers is not set, so this is a single node, which goes by its files; see "
         "`millrace check`");
  }
  return *std::move(store);
}

// False if there is none.
bool PrintDifferences(const coordinator::Definition& stored, const coordinator::Definition& files) {
  const auto shown = [](const coordinator::Definition& definition, const std::string& key) {
    return definition.contains(key) ? "'" + definition.at(key) + "'" : "the default";
  };
  const std::vector<std::string> keys = coordinator::DifferingKeys(stored, files);
  for (const std::string& key : keys) {
    PrintLine(fmt::format("{} is {} in the cluster, and {} in these files", key, shown(stored, key),
                          shown(files, key)));
  }
  return !keys.empty();
}

}  // namespace

ExitCode ShowDefinition(const DefinitionArguments& arguments) {
  AdminContext context(arguments.target);
  const coordinator::DefinitionRecord record = RequireDefinitions(context).Load();
  if (record.revision == 0) {
    PrintLine("The cluster has no definition of it yet.");
    return kSuccess;
  }
  PrintLine(fmt::format("Revision {} of {}", record.revision, context.settings().name));
  for (const auto& [key, value] : record.current) PrintLine(fmt::format("  {} = {}", key, value));
  if (!PrintDifferences(record.current, destination::DefinitionOf(context.files()))) {
    PrintLine("These files hold the same.");
  }
  return kSuccess;
}

ExitCode SetDefinition(const DefinitionArguments& arguments) {
  AdminContext context(arguments.target);
  coordinator::DefinitionStore store = RequireDefinitions(context);
  destination::RequireValid(context.files());
  const coordinator::Definition files = destination::DefinitionOf(context.files());
  bool differs = true;
  try {
    differs = PrintDifferences(store.Load().current, files);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    PrintLine("The stored definition is damaged, and what it held is not known.");
  }
  if (differs && !arguments.confirmed) return AskForConfirmation();
  PrintLine(fmt::format("These files are revision {}, by which the cluster goes.",
                        store.Set(files).revision));
  return kSuccess;
}

}  // namespace millrace::cli
