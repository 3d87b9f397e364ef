#pragma once

#include "server/mq/broker.h"

namespace millrace::brokers {

// These check the keys, and connect to nothing. They throw kInvalid.
std::shared_ptr<const mq::Broker> OpenKafka(const config::BrokerKeys& keys);
std::shared_ptr<const mq::Broker> OpenRabbitMq(const config::BrokerKeys& keys);
std::shared_ptr<const mq::Broker> OpenPulsar(const config::BrokerKeys& keys);

inline std::shared_ptr<const mq::Broker> Open(const config::MqSettings& settings) {
  using enum config::ServerMode;
  if (settings.mode == kKafka) return OpenKafka(settings.keys);
  return settings.mode == kRabbitMq ? OpenRabbitMq(settings.keys) : OpenPulsar(settings.keys);
}

}  // namespace millrace::brokers
