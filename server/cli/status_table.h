#pragma once

#include <nlohmann/json_fwd.hpp>

// These functions print the JSON of coordinator/overview.h for people.
namespace millrace::cli {

void PrintOverview(const nlohmann::json& overview);
void PrintOutputs(const nlohmann::json& outputs);  // As admin::ListOutputs gives them.

}  // namespace millrace::cli
