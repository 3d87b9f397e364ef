#pragma once

#include "net/tls_settings.h"
#include "server/config/mq_settings.h"

namespace millrace::output::rabbit {

constexpr size_t kLongestName = 255;  // AMQP's short string.

// Settings holds the checked rabbitmq.* keys. ReadSettings throws kInvalid for a bad one.
struct Settings {
  std::string host;
  uint16_t port = 0;
  net::TlsSettings tls;
  std::string virtual_host;
  std::string user;
  std::string password;
  std::string exchange;  // Empty for the default one.
  // Only for declarations.
  std::string queue;
  std::string exchange_type;
  std::string binding_key;
};

Settings ReadSettings(const config::BrokerKeys& keys);

}  // namespace millrace::output::rabbit
