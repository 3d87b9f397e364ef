#include "server/brokers/brokers.h"

namespace millrace::brokers {

std::shared_ptr<const mq::Broker> OpenRocketMq(const config::BrokerKeys& /*keys*/) {
  Fail(ErrorKind::kInvalid, "this canal.serverMode is not supported");
}

}  // namespace millrace::brokers
