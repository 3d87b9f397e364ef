#pragma once

#include <filesystem>
#include <string_view>

#include "server/config/settings.h"

namespace millrace::config {

// These functions parse paths, addresses and URLs. They throw kInvalid, with a message that never
// repeats the input, since that may hold a password.

// Resolves `path` as Canal does from its bin folder. "../conf" is `folder`, which must be absolute.
std::filesystem::path ResolvePath(const std::filesystem::path& folder, std::string_view path);

// The file that a path, a file: URL or a classpath: URL names.
std::filesystem::path ResolveFileUrl(const std::filesystem::path& folder, std::string_view url);

// Sets the host, and the port if there is one, from "host:port" or "[IPv6]:port".
void ParseAddress(std::string_view address, MysqlSettings& source);

// Reads jdbc:mysql://host:port/database?options, with Connector/J's account and TLS options.
SharedHistorySettings ParseJdbcUrl(const std::filesystem::path& folder, std::string_view url);

std::string PercentDecode(std::string_view text);

TlsMode ParseTlsMode(std::string_view name);
// The mode if none is set: DISABLED if `host` is written as a loopback address, else PREFERRED.
TlsMode DefaultTlsMode(const std::string& host);

}  // namespace millrace::config
