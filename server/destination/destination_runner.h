#pragma once

#include <functional>
#include <memory>

#include "server/config/settings.h"

namespace millrace::destination {

class Destination;

// A destination's place in this process, whether or not it runs here now.
class DestinationRunner {
 public:
  virtual ~DestinationRunner() = default;

  // Null while this node stands by. Any thread may call, and it never blocks.
  virtual std::shared_ptr<Destination> Current() const = 0;
  // The three steps of stopping. Each makes the earlier ones if need be.
  virtual void RequestStop() = 0;
  virtual bool Close() = 0;  // Writes the cursors and gives up the lead. False if that failed.
  virtual void Join() = 0;
};

using RunnerFactory =
    std::function<std::unique_ptr<DestinationRunner>(config::DestinationSettings)>;

// The seat of a single node, with its cursors in meta.dat. Throws kInvalid for bad settings, and
// kUnavailable if the data folder cannot be had.
std::unique_ptr<DestinationRunner> MakeLocalRunner(config::DestinationSettings settings);

}  // namespace millrace::destination
