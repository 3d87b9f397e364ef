#pragma once

#include <map>
#include <string>

#include "net/tls_settings.h"
#include "server/config/mq_settings.h"

namespace millrace::output::kafka {

// Settings holds the checked kafka.* keys.
struct Settings {
  std::map<std::string, std::string> properties;      // By librdkafka's names.
  net::Reloadable<std::string> trusted_certificates;  // PEM; if not empty, it replaces ssl.ca.pem.
  net::TlsIdentity identity;                          // Without a key if `properties` has one.
  size_t request_bytes = size_t{1} << 20;
  size_t batch_bytes = request_bytes;
  bool is_idempotent = true;
  std::string id_prefix = "millrace";  // Of the transactional.id.
};

// Takes the names of Java's producer and those of librdkafka. Throws kInvalid.
Settings ReadSettings(const config::BrokerKeys& keys);

}  // namespace millrace::output::kafka
