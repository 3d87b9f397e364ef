#include "server/admin/definitions.h"

#include "server/destination/checked_settings.h"
#include "server/destination/definition.h"

namespace millrace::admin {

DefinitionComparison CompareDefinition(AdminContext& context) {
  const coordinator::DefinitionRecord record = context.definitions().Load();
  const coordinator::Definition files = destination::DefinitionOf(context.files());
  return {record.revision, record.current, files,
          coordinator::DifferingKeys(record.current, files)};
}

std::optional<DefinitionComparison> PlanDefinition(AdminContext& context) {
  context.definitions();  // On a single node, that error comes before any about the files.
  destination::RequireValid(context.files());
  try {
    return CompareDefinition(context);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    return std::nullopt;
  }
}

uint32_t SetDefinition(AdminContext& context) {
  return context.definitions().Set(destination::DefinitionOf(context.files())).revision;
}

}  // namespace millrace::admin
