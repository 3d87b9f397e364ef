#pragma once

#include "net/address.h"
#include "net/tls_settings.h"
#include "server/output/broker.h"

namespace millrace::output::pulsar {

// Codec is a kind of compression, numbered as in Pulsar's protocol.
enum class Codec : uint8_t { kNone, kLz4, kZlib, kZstd, kSnappy };

using net::Address;

// The hosts of pulsar://a,b:6650 or of pulsar+ssl://a. Throws kInvalid.
std::vector<Address> ParseServiceUrl(std::string_view url);

// Settings holds the checked pulsarmq.* keys.
struct Settings {
  explicit Settings(const config::BrokerKeys& keys);  // Throws kInvalid.

  // tenant/namespace/name. Throws kInvalid.
  std::string PathOf(std::string_view topic) const;
  bool has_tls() const { return tls.mode != net::TlsMode::kDisabled; }

  std::vector<Address> services;
  net::TlsSettings tls;
  std::string token;
  std::string listener;
  std::string prefix;  // Empty, or with a slash at its end.
  std::string admin_url;
  Codec codec = Codec::kNone;
  format::SizeLimits limits;
};

}  // namespace millrace::output::pulsar
