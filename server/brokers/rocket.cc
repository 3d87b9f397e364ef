#include "server/brokers/brokers.h"

namespace millrace::brokers {

std::shared_ptr<const mq::Broker> OpenRocketMq(const config::BrokerKeys& /*keys*/) {
  Fail(ErrorKind::kInvalid,
       "canal.serverMode = rocketMQ is not supported: Millrace cannot publish to RocketMQ. "
       "Choose another mode, or keep this destination on Canal");
}

}  // namespace millrace::brokers
