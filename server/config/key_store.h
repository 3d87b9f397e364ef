#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "net/tls_settings.h"

namespace millrace::config {

// These functions read Java's key stores and encrypted passwords, and throw kInvalid. A store may
// be PKCS12 or PEM, whatever its name and declared type, since Java too opens PKCS12 as type JKS.

// The store's certificates, as PEM.
std::string ReadTrustStore(const std::filesystem::path& path, const std::string& password);

net::KeyAndCertificates ReadClientStore(const std::filesystem::path& path,
                                        const std::string& password);

// Undoes Druid's ConfigTools.encrypt. Both are Base64; an empty key means Druid's built-in one.
std::string DecryptDruidPassword(std::string_view encrypted, std::string_view public_key);

}  // namespace millrace::config
