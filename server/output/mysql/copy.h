#pragma once

#include "server/output/output.h"

// A mysql output is the Applier of `millrace apply`, run by the destination's leader. It keeps the
// same records on the target, whose epoch is its fence. These functions take settings with `copy`.
namespace millrace::output {

// These two are Open and Probe for such an output.
std::unique_ptr<Output> OpenCopy(const config::OutputSettings& settings, Output::Context context);
void ProbeTarget(const config::OutputSettings& settings, const std::stop_token& stop);

}  // namespace millrace::output
