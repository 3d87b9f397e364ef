#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "base/retry.h"
#include "server/failover/divergence_detector.h"
#include "server/history/schema_history.h"
#include "server/source/source.h"

namespace millrace::failover {

// The thread that probes a destination's source and standbys, and decides when to switch.
class SourceWatch {
 public:
  struct Findings {
    std::string block;  // Why nothing may be served.
    std::string stall;  // Why there is no server to switch to.
    std::string warning;
    Cause cause = Cause::kDiverged;  // Of the block or the stall.
  };

  // The destination, called from this thread.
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
    config::MysqlSettings impatient;
    std::unique_ptr<source::Source> connection;
    std::optional<ProbeResult> probe;
    std::optional<Error> failure;  // Of the last probe that failed.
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
  Findings findings_;  // They outlast a failure that is borne.
  std::jthread thread_;
};

}  // namespace millrace::failover
