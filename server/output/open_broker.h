#pragma once

#include "server/output/broker.h"

namespace millrace::output {

// These functions check a broker's keys, and throw kInvalid for a bad one. They do not connect.
std::shared_ptr<const Broker> OpenKafka(const config::BrokerKeys& keys);
std::shared_ptr<const Broker> OpenRabbitMq(const config::BrokerKeys& keys);
std::shared_ptr<const Broker> OpenPulsar(const config::BrokerKeys& keys);

inline std::shared_ptr<const Broker> Open(const config::MqSettings& settings) {
  using enum config::ServerMode;
  switch (settings.mode) {
    case kKafka:
      return OpenKafka(settings.keys);
    case kRabbitMq:
      return OpenRabbitMq(settings.keys);
    case kPulsar:
      return OpenPulsar(settings.keys);
    case kTcp:
      break;
  }
  Fail(ErrorKind::kInvalid, "the mode {} has no broker", NameOf(settings.mode));
}

}  // namespace millrace::output
