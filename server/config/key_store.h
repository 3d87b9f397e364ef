#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "net/tls_settings.h"

namespace millrace::config {

// A key store is PKCS12 or PEM, whatever its name and declared type, as Java too opens PKCS12 under
// the type JKS. All of these throw kInvalid.

// The store's certificates, as PEM.
std::string ReadTrustStore(const std::filesystem::path& path, const std::string& password);

using ClientIdentity = net::KeyAndCertificates;

ClientIdentity ReadClientStore(const std::filesystem::path& path, const std::string& password);

// Undoes Druid's ConfigTools.encrypt. Both are Base64; an empty key means Druid's built-in one.
std::string DecryptDruidPassword(std::string_view encrypted, std::string_view public_key);

}  // namespace millrace::config
