#pragma once

#include <chrono>
#include <string_view>

#include "server/apply/ddl/ddl_applier.h"

// These are shared by the two ways to run an Applier: the command, and a mysql output.
namespace millrace::apply {

inline constexpr std::chrono::minutes kTargetPatience{10};  // For the answer to a statement.

// `name` is "lossless", "additive" or "all".
inline DdlPolicy ParseDdlPolicy(std::string_view name) {
  if (name == "all") return DdlPolicy::kAll;
  return name == "additive" ? DdlPolicy::kAdditive : DdlPolicy::kLossless;
}

}  // namespace millrace::apply
