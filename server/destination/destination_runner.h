#pragma once

#include <functional>
#include <memory>

#include "server/config/settings.h"

namespace millrace::destination {

class Destination;

// DestinationRunner decides when a destination runs in this process: always on a single node, and
// for each term that it wins in a cluster. The Registry owns it. Any thread may call Current; the
// rest is for the Registry's thread.
class DestinationRunner {
 public:
  virtual ~DestinationRunner() = default;

  // Null while this node stands by. Any thread may call, and it never blocks.
  virtual std::shared_ptr<Destination> Current() const = 0;
  // Takes in new settings as it runs. False if it cannot, and has to be replaced.
  virtual bool Update(const config::DestinationSettings& settings) = 0;
  virtual void PublishStatus() {}  // For a runner that has no thread of its own to do that.

  // Stopping has three steps. Each takes the earlier ones if need be.
  virtual void RequestStop() = 0;
  virtual bool Close() = 0;  // Writes the cursors and gives up the lead. False if that failed.
  virtual void Join() = 0;
};

using RunnerFactory =
    std::function<std::shared_ptr<DestinationRunner>(config::DestinationSettings)>;

// Makes the runner of a single node, which keeps its cursors in meta.dat. Throws kInvalid for bad
// settings, and kUnavailable if the data folder cannot be created or locked.
std::shared_ptr<DestinationRunner> MakeLocalRunner(config::DestinationSettings settings);

}  // namespace millrace::destination
