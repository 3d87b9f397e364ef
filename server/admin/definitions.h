#pragma once

#include "server/admin/admin_context.h"

// These operations show and set the definition by which a cluster delivers a destination. They
// throw kInvalid on a single node.

namespace millrace::admin {

// A DefinitionComparison tells how the context's files differ from the cluster's definition.
struct DefinitionComparison {
  uint32_t revision = 0;  // 0 if the cluster has no definition yet.
  coordinator::Definition stored;
  coordinator::Definition files;
  std::vector<std::string> differing_keys;
};

// Throws kCorrupt if the stored definition is damaged.
DefinitionComparison CompareDefinition(AdminContext& context);

// The dry run of SetDefinition. Returns nothing if the stored definition is damaged, and throws
// kInvalid if a server could not run the files.
std::optional<DefinitionComparison> PlanDefinition(AdminContext& context);
// Makes the files the current revision, and returns its number.
uint32_t SetDefinition(AdminContext& context);

}  // namespace millrace::admin
