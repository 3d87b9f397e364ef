#pragma once

#include "server/brokers/pulsar_settings.h"

namespace millrace::brokers::pulsar {

// Creates the topic tenant/namespace/name through the admin URL. Returns what went wrong, which is
// nothing if the topic is there now.
std::string CreateTopic(const Settings& settings, const mq::ProducerContext& context,
                        std::string_view path, uint32_t partitions);

}  // namespace millrace::brokers::pulsar
