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

// A DefinitionPlan makes the files the current revision.
struct DefinitionPlan {
  std::optional<DefinitionComparison> comparison;  // Nothing if the stored definition is damaged.

  bool MayChangeDelivery() const { return !comparison || !comparison->differing_keys.empty(); }
};

// Throws kInvalid if a server could not run the files.
DefinitionPlan PlanDefinition(AdminContext& context);
// Returns the revision's number.
uint32_t Apply(AdminContext& context, const DefinitionPlan& plan);

}  // namespace millrace::admin
