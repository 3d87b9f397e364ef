#include "server/failover/source_watch.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/event_log.h"
#include "base/text.h"
#include "base/threads.h"
#include "server/history/rewind.h"

namespace millrace::failover {
namespace {

constexpr std::chrono::seconds kShortestProbeTimeout{3};

DivergenceDetector NewDetector(const config::FailoverSettings& settings) {
  return DivergenceDetector(std::max(settings.tolerated_failures + 1, 3));
}

std::string Divergence(const ProbeResult& one, const GtidSet& only_one, const ProbeResult& other,
                       const GtidSet& only_other) {
  return fmt::format(
      "{0} and {2} are both writable, and have diverged: only {0} has {1}, and only {2} has {3}; "
      "make one of them read-only, or do without its transactions by `millrace cursor accept`",
      one.address, only_one.Brief(), other.address, only_other.Brief());
}

}  // namespace

SourceWatch::SourceWatch(const config::DestinationSettings& settings,
                         const history::SchemaHistory& schemas, Host& host, std::stop_token stop)
    : settings_(settings), schemas_(schemas), host_(host), stop_(std::move(stop)) {
  const auto add = [this](const config::MysqlSettings& source) {
    servers_.push_back({.settings = &source,
                        .probe_settings = source,
                        .divergence = NewDetector(settings_.failover)});
    servers_.back().probe_settings.reply_timeout =
        std::max(settings_.failover.probe_period, kShortestProbeTimeout);
  };
  add(settings.source);
  std::ranges::for_each(settings.failover.standbys, add);
  thread_ = StartThread([this] { Run(); });
}

void SourceWatch::Run() {
  Retry log;
  do {
    try {
      findings_ = Round();
      if (stop_.stop_requested()) return;
      if (const std::string text = findings_.block + findings_.stall + findings_.warning;
          text.empty()) {
        log.Succeed();
      } else {
        log.Report(findings_.warning.empty() ? ErrorKind::kRefused : ErrorKind::kUnavailable,
                   fmt::format("[{}] {}{}", settings_.name,
                               findings_.warning.empty() ? "is blocked: " : "", text));
      }
      host_.OnFindings(findings_);
    } catch (const std::exception& failure) {
      if (stop_.stop_requested()) return;
      log.Report(KindOf(failure),
                 fmt::format("[{}] cannot switch its source: {}", settings_.name, failure.what()));
    }
  } while (SleepFor(stop_, settings_.failover.probe_period));
}

SourceWatch::Findings SourceWatch::Round() {
  Server& source = *std::ranges::find(servers_, &host_.CurrentSource(), &Server::settings);
  Probe(source, true);
  failures_ = source.probe ? 0 : failures_ + 1;
  if (!settings_.failover.switches) return {};
  if (!source.probe && failures_ <= settings_.failover.tolerated_failures) return findings_;
  for (Server& other : servers_) {
    if (&other != &source) Probe(other, false);
  }
  return source.probe ? CompareWithOthers(source) : Replace(source);
}

void SourceWatch::Probe(Server& server, bool is_source) try {
  server.probe.reset();
  if (!server.connection)
    server.connection = std::make_unique<source::Source>(server.probe_settings, stop_);
  source::Source& connection = *server.connection;
  if (is_source) connection.sql().Query(settings_.failover.probe_sql);
  const std::string read_only = connection.sql().Value("@@GLOBAL.read_only");
  server.probe = {server.settings->address().ToString(), read_only == "0" || read_only == "OFF",
                  connection.Present().gtids};
} catch (const Error& error) {
  server.connection.reset();
  server.failure = error;
}

SourceWatch::Findings SourceWatch::CompareWithOthers(Server& source) {
  using Verdict = DivergenceDetector::Verdict;
  Findings findings;
  for (Server& other : servers_) {
    if (&other == &source || !other.probe) continue;
    DivergenceDetector& divergence = other.divergence;
    const Verdict verdict = divergence.Observe(*source.probe, *other.probe, host_.WaivedGtids());
    if (verdict == Verdict::kNone) continue;
    if (verdict == Verdict::kDiverged) {
      return {Divergence(*source.probe, divergence.only_source(), *other.probe,
                         divergence.only_other())};
    }
    const std::string lack =
        fmt::format("the source {} does not get the transactions {} of {}, which is writable",
                    source.probe->address, divergence.only_other().Brief(), other.probe->address);
    if (verdict == Verdict::kOtherIsAhead) {
      findings = {.warning = lack};
    } else if (const std::optional<Error> objection = ObjectionTo(other)) {
      return {.stall = lack + "; and " + objection->what(), .cause = objection->cause()};
    } else {
      SwitchTo(other, lack);
      return {};
    }
  }
  return findings;
}

SourceWatch::Findings SourceWatch::Replace(const Server& source) {
  const std::string loss =
      fmt::format("the source {} has failed ({})", source.settings->address().ToString(),
                  source.failure->what());
  Cause cause = source.failure->cause();
  const GtidSet waived = host_.WaivedGtids();
  std::vector<std::string> objections;
  const Server* best = nullptr;
  for (const Server& server : servers_) {
    if (&server == &source) continue;
    if (const std::optional<Error> objection = ObjectionTo(server)) {
      objections.emplace_back(objection->what());
      cause = std::min(cause, objection->cause());
      continue;
    }
    if (best == nullptr) best = &server;
    const ProbeResult& probe = *server.probe;
    const ProbeResult& chosen = *best->probe;
    const GtidSet only_probe = probe.Beyond(chosen, waived);
    const GtidSet only_chosen = chosen.Beyond(probe, waived);
    if (probe.writable && chosen.writable && !only_probe.empty() && !only_chosen.empty()) {
      return {Divergence(chosen, only_chosen, probe, only_probe)};
    }
    if (probe.writable != chosen.writable ? probe.writable : !only_probe.empty()) best = &server;
  }
  if (best == nullptr)
    return {.stall = loss + "; and " + Join(objections, "; and "), .cause = cause};
  SwitchTo(*best, loss);
  return {};
}

// Returns why `server` cannot become the source, or nothing if it can.
std::optional<Error> SourceWatch::ObjectionTo(const Server& server) try {
  if (!server.probe) throw Error(*server.failure);
  const std::vector<Cursor> cursors = host_.CursorsToServe();
  if (cursors.empty()) Fail(ErrorKind::kRefused, "a first start is made on master.address");
  source::Source candidate(*server.settings, stop_);
  for (const Cursor& cursor : cursors) {
    if (history::IsOfAnotherServer(candidate.facts(), cursor)) {
      history::Rewind(candidate, schemas_, cursor, *settings_.failover.rewind);
    } else {
      candidate.Check(cursor);
    }
  }
  // Without this, a probe statement that fails everywhere would cause endless switching.
  candidate.sql().Query(settings_.failover.probe_sql);
  return std::nullopt;
} catch (const Error& error) {
  return Error(error.type(), fmt::format("{} cannot take its place: {}",
                                         server.settings->address().ToString(), error.what()));
}

void SourceWatch::SwitchTo(const Server& server, const std::string& why) {
  host_.SwitchSource(*server.settings);
  spdlog::warn("[{}] has switched to the source {}, since {}", settings_.name,
               server.probe->address, why);
  EventLog::OfProcess().Add({settings_.name, "source",
                             fmt::format("switched to {}, since {}", server.probe->address, why)});
  failures_ = 0;
  for (Server& each : servers_) each.divergence = NewDetector(settings_.failover);
}

}  // namespace millrace::failover
