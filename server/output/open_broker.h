#pragma once

#include "server/output/broker.h"

namespace millrace::output {

// These functions check a broker's keys, and throw kInvalid for a bad one. They do not connect.
Broker OpenKafka(const config::BrokerKeys& keys);
Broker OpenRabbitMq(const config::BrokerKeys& keys);
Broker OpenPulsar(const config::BrokerKeys& keys);

inline std::shared_ptr<const Broker> OpenBroker(const config::MqSettings& settings) {
  using enum config::ServerMode;
  switch (settings.mode) {
    case kKafka:
      return std::make_shared<Broker>(OpenKafka(settings.keys));
    case kRabbitMq:
      return std::make_shared<Broker>(OpenRabbitMq(settings.keys));
    case kPulsar:
      return std::make_shared<Broker>(OpenPulsar(settings.keys));
    case kTcp:
      break;
  }
  Fail(ErrorKind::kInvalid, "the mode {} has no broker", NameOf(settings.mode));
}

}  // namespace millrace::output
