#pragma once

#include "server/output/pulsar/pulsar_settings.h"

namespace millrace::output::pulsar {

// CreateTopic creates the topic `path`, tenant/namespace/name, through the admin URL. It returns
// why the request failed, or "" if the topic exists now. It passes on what `on_wait` throws.
std::string CreateTopic(const Settings& settings, const ProducerContext& context,
                        std::string_view path, uint32_t partitions);

}  // namespace millrace::output::pulsar
