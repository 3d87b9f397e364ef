#pragma once

#include "server/binlog/decode_options.h"
#include "server/output/publisher.h"

namespace millrace::destination {

// These functions turn a destination's settings into what runs it, and so find the mistakes that
// reading the files cannot: a bad filter, mask, time zone, route or broker key. They throw
// kInvalid, and connect to nothing.

binlog::DecodeOptions OptionsOf(const config::DestinationSettings& settings);

// Returns null in the mode tcp. `settings` must outlive the publisher.
std::unique_ptr<output::Publisher> PublisherOf(const config::DestinationSettings& settings,
                                               int32_t term);

void RequireValid(const config::DestinationSettings& settings);

// Logs in to the broker, and throws whatever prevents that.
void ProbeBroker(const config::MqSettings& settings, const std::stop_token& stop);

}  // namespace millrace::destination
