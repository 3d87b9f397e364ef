#pragma once

#include <string>
#include <vector>

#include "net/reloadable.h"

namespace millrace::net {

enum class TlsMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

// KeyAndCertificates is what one side of a TLS connection identifies itself with, as PEM text.
struct KeyAndCertificates {
  std::string certificates;  // The chain, leaf first.
  std::string key;           // Not encrypted.

  bool operator==(const KeyAndCertificates&) const = default;
};

using TlsIdentity = Reloadable<KeyAndCertificates>;

// TlsSettings says how a client secures its connection to a server.
struct TlsSettings {
  TlsMode mode = TlsMode::kDisabled;
  std::vector<std::string> versions = {"TLSv1.2", "TLSv1.3"};
  Reloadable<std::string> trusted_certificates;  // PEM; empty means the system's.
  TlsIdentity identity;                          // The client's own; may be empty.

  bool operator==(const TlsSettings&) const = default;
};

}  // namespace millrace::net
