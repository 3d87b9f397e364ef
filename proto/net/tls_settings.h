#pragma once

#include <string>
#include <vector>

namespace millrace::net {

enum class TlsMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

// Key stores are already read, and held as PEM text.
struct TlsSettings {
  TlsMode mode = TlsMode::kDisabled;
  std::vector<std::string> versions = {"TLSv1.2", "TLSv1.3"};
  std::string trusted_certificates;  // Empty means the system's.
  std::string client_certificates;   // The chain, leaf first; may be empty.
  std::string client_key;            // Not encrypted.

  bool operator==(const TlsSettings&) const = default;
};

}  // namespace millrace::net
