#pragma once

#include <filesystem>
#include <string_view>

#include "server/config/settings.h"

namespace millrace::config {

// All of these throw kInvalid, and never repeat their input.

// A path as Canal sees it from its bin folder, where "../conf" is `folder`, which is absolute.
std::filesystem::path ResolvePath(const std::filesystem::path& folder, std::string_view path);

// The file that a path, a file: URL or a classpath: URL names.
std::filesystem::path ResolveFileUrl(const std::filesystem::path& folder, std::string_view url);

// Sets the host, and the port if there is one, from "host:port" or "[IPv6]:port".
void ParseAddress(std::string_view address, MysqlSettings& source);

// Reads jdbc:mysql://host:port/database?options, with Connector/J's options for the account and
// TLS.
SharedHistorySettings ParseJdbcUrl(const std::filesystem::path& folder, std::string_view url);

TlsMode ParseTlsMode(std::string_view name);
// Of a source whose mode is not set: PREFERRED, unless the host is written as a loopback address.
TlsMode DefaultTlsMode(const std::string& host);

std::string_view WithoutBrackets(std::string_view host);

}  // namespace millrace::config
