#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// A secret is a file of the folder millrace.secrets.dir, and a value refers to it as
// ${secret:NAME}. These functions throw kInvalid for a name that could reach beyond that folder.
namespace millrace::config {

std::filesystem::path PathOfSecret(const std::filesystem::path& folder, std::string_view name);

// The file's text, without a byte order mark and final line breaks. Throws kInvalid if it is
// missing.
std::string ReadSecret(const std::filesystem::path& folder, std::string_view name);

std::vector<std::string> ListSecrets(const std::filesystem::path& folder);  // Sorted.

}  // namespace millrace::config
