#pragma once

#include "server/output/pulsar/pulsar_settings.h"

namespace millrace::output::pulsar {

// Creates the topic tenant/namespace/name through the admin URL. Returns what went wrong, which is
// nothing if the topic is there now.
std::string CreateTopic(const Settings& settings, const ProducerContext& context,
                        std::string_view path, uint32_t partitions);

}  // namespace millrace::output::pulsar
