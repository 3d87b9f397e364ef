#pragma once

#include <string>
#include <vector>

#include "net/reloadable.h"

namespace millrace::net {

enum class TlsMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

// As PEM text.
struct KeyAndCertificates {
  std::string certificates;  // The chain, leaf first.
  std::string key;           // Not encrypted.

  bool operator==(const KeyAndCertificates&) const = default;
};

using TlsIdentity = Reloadable<KeyAndCertificates>;

struct TlsSettings {
  TlsMode mode = TlsMode::kDisabled;
  std::vector<std::string> versions = {"TLSv1.2", "TLSv1.3"};
  Reloadable<std::string> trusted_certificates;  // PEM; empty means the system's.
  TlsIdentity identity;                          // May be empty.

  bool operator==(const TlsSettings&) const = default;
};

}  // namespace millrace::net
