#pragma once

#include "server/binlog/decode_options.h"

namespace millrace::destination {

// These functions turn a destination's settings into what runs it, and so find the mistakes that
// reading the files cannot: a bad filter, mask, time zone, route or broker key. They throw
// kInvalid, and connect to nothing.

binlog::DecodeOptions OptionsOf(const config::DestinationSettings& settings);

// Leaves out the named outputs, since one that is bad on this node must not stop the others.
void RequireValid(const config::DestinationSettings& settings);
void RequireValidOutputs(const config::DestinationSettings& settings);

}  // namespace millrace::destination
