#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "net/tls_settings.h"

namespace millrace::config {

// These functions return values that follow a file, for use by any thread. Each reads its file at
// once, and throws kInvalid if that fails. If the file is unusable later, as in the middle of a
// rewrite, the last good value stays and a warning is logged. A pipe is read only once.

// `convert` makes the value from the password, and may throw.
net::Reloadable<std::string> PasswordFile(
    const std::filesystem::path& path,
    const std::function<std::string(std::string password)>& convert = std::identity());
net::Reloadable<std::string> TrustStoreFile(const std::filesystem::path& path,
                                            const std::string& password);
net::TlsIdentity KeyStoreFile(const std::filesystem::path& path, const std::string& password);
// Also checks that a TLS server can use it.
net::TlsIdentity ServerKeyStoreFile(const std::filesystem::path& path, const std::string& password);

// From the file if one is named; otherwise from the environment variable, if that is set.
net::Reloadable<std::string> PasswordFrom(const std::filesystem::path& file, const char* variable);

}  // namespace millrace::config
