#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/config/properties.h"
#include "server/config/value_reader.h"

// A destination of the admin API is defined by whoever has the admin login. These functions keep
// such a definition from reaching the node's files, environment and credentials, and keep secrets
// out of it.
namespace millrace::config {

using ManagedProperties = std::map<std::string, std::string>;

// Why the API refuses that key whatever its value; nothing if it takes it.
std::optional<std::string> WhyNotManaged(std::string_view key);

// Whether the key's value is a secret or names a file, and so must be ${secret:NAME}.
bool NeedsSecretReference(std::string_view key);

// The definition as a layer of properties. Throws BadKey for what it may not hold.
Properties LayerOf(const ManagedProperties& definition,
                   const std::filesystem::path& secrets_folder);

// Throws BadKey for a reference to a secret that the folder lacks.
void RequireSecrets(const ManagedProperties& definition,
                    const std::filesystem::path& secrets_folder);

// The destination keys of `node` that serve as the definition's defaults, expanded so that the
// definition cannot steer their placeholders. Credentials are left out where the definition chooses
// the server that would get them.
Properties DefaultsFor(const ManagedProperties& definition, const ValueReader& node);

// The keys of `node` that decide what is delivered, on which a cluster's nodes must agree. They
// hold no secret, and no address.
ManagedProperties DefiningDefaults(const ValueReader& node);
// Gives `defaults` another node's values of those keys.
void ReplaceDefiningDefaults(const ManagedProperties& values, Properties& defaults);

}  // namespace millrace::config
