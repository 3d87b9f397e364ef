#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "base/retry.h"
#include "server/failover/divergence_detector.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::failover {

// SourceWatch probes a destination's source and standbys on a thread of its own, and decides when
// to switch. The destination owns it, and must request `stop` before destroying it, since the
// destructor waits for the thread. A failed round is logged, and the next round tries again.
class SourceWatch {
 public:
  struct Findings {
    std::string block;  // Why nothing may be served.
    std::string stall;  // Why there is no server to switch to.
    std::string warning;
    Cause cause = Cause::kDiverged;  // Applies to `block` or `stall`.
  };

  // Host is the destination as the watch sees it. All calls come from the watch's thread.
  class Host {
   public:
    virtual ~Host() = default;
    virtual const config::MysqlSettings& CurrentSource() = 0;
    virtual std::vector<Cursor> CursorsToServe() = 0;  // None before the first start.
    virtual GtidSet WaivedGtids() = 0;
    virtual void SwitchSource(const config::MysqlSettings& source) = 0;
    virtual void OnFindings(Findings findings) = 0;
  };

  // The references must outlive it.
  SourceWatch(const config::DestinationSettings& settings, const history::SchemaHistory& schemas,
              Host& host, std::stop_token stop);

 private:
  struct Server {
    const config::MysqlSettings* settings;
    config::MysqlSettings probe_settings;  // With a short reply timeout.
    std::unique_ptr<source::Source> connection;
    std::optional<ProbeResult> probe;
    std::optional<Error> failure;  // From the last probe that failed.
    DivergenceDetector divergence;
  };

  void Run();
  Findings Round();
  void Probe(Server& server, bool is_source);
  Findings CompareWithOthers(Server& source);
  Findings Replace(const Server& source);
  std::optional<Error> ObjectionTo(const Server& server);
  void SwitchTo(const Server& server, const std::string& why);

  const config::DestinationSettings& settings_;
  const history::SchemaHistory& schemas_;
  Host& host_;
  const std::stop_token stop_;
  std::vector<Server> servers_;
  int failures_ = 0;
  Findings findings_;  // Kept while failed probes are still tolerated.
  std::jthread thread_;
};

}  // namespace millrace::failover
