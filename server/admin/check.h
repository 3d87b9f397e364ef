#pragma once

#include <functional>
#include <string>

#include "server/config/configuration.h"

namespace millrace::admin {

// A Finding is one line of a check's report.
struct Finding {
  // cli/check.cc has a prefix for each, in this order.
  enum class Kind {
    kServer,       // What follows is about canal.properties. It has no text.
    kDestination,  // What follows is about the destination that the text names.
    kSetting,      // A key, its value and its origin.
    kOk,
    kWarning,
    kFailure,
  };

  Kind kind;
  std::string text;
};

// Checks a conf folder against its stores, sources and brokers. It reports each finding as it is
// made, since a server may be slow to answer. A failed check is a finding, and does not throw.
// Returns how many have failed.
size_t Check(const config::Configuration& configuration,
             const std::function<void(const Finding&)>& on_finding);

}  // namespace millrace::admin
