#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/idle_poller.h"
#include "base/retry.h"
#include "server/cli/arguments.h"
#include "server/cli/log_format.h"
#include "server/cli/stop_signal.h"
#include "server/cluster/node.h"
#include "server/destination/registry.h"
#include "server/monitor/monitor.h"
#include "server/tcp/tcp_server.h"

namespace millrace::cli {
namespace {

void PrepareProcess() {
  // Each consumer takes several descriptors, and the usual soft limit is 1,024.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  // Buffer blocks come and go all the time; returning each to the kernel costs a page fault per
  // 4 KiB delivered. So do librdkafka's requests, which are a little over 1 MiB.
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 32 << 20);
  // librdkafka frees four small blocks for each record, by the thousand. Unless they merge at once,
  // the next records lie scattered, and publishing takes a third more CPU.
  ::mallopt(M_MXFAST, 0);
}

ExitCode Serve(const ConfArguments& arguments) {
  PrepareProcess();
  StopSignal stop(BlockStopSignals());
  IdlePoller::OfProcess();  // Starts its thread now, before a limit on threads can be reached.

  const config::Configuration configuration = arguments.Load();
  const config::ServerSettings& settings = configuration.server().settings;
  if (settings.logs_json) SetLogFormat(LogFormat::kJson);
  for (const std::string& warning : configuration.server().warnings) spdlog::warn(warning);
  std::optional<cluster::Node> node;
  destination::Registry registry(configuration);
  if (!settings.cluster) registry.Open(destination::MakeLocalRunner);
  std::optional<tcp::TcpServer> server;
  if (settings.mode == config::ServerMode::kTcp) server.emplace(settings, registry);
  const uint16_t port = server ? server->port() : settings.port;
  std::optional<net::ListeningSocket> http_socket;
  if (settings.metrics_port != 0) {
    http_socket = net::Listen(settings.bind_address, settings.metrics_port,
                              "canal.metrics.pull.port, where 0 is none");
  }
  // Only a node that has its ports may be elected.
  if (settings.cluster) {
    node.emplace(*settings.cluster, port);
    registry.Open(std::bind_front(&cluster::Node::MakeRunner, &*node));
  }
  std::optional<monitor::Monitor> monitor;
  if (http_socket) {
    monitor.emplace(*std::move(http_socket), settings,
                    node ? node->address() : fmt::format("{}:{}", settings.bind_address, port),
                    node ? &node->zk() : nullptr, [&registry] { return registry.Describe(); });
  }
  spdlog::info("{} {}:{}{}", server ? "listening on" : "publishing, with no client port, as",
               settings.bind_address.empty() ? "*" : settings.bind_address, port,
               settings.loopback_by_default
                   ? " (loopback only; set canal.ip or canal.passwd to serve other hosts)"
                   : "");
  Retry scans;
  while (SleepFor(stop.token(), settings.scan_interval)) {
    try {
      if (settings.auto_scan) registry.Scan();
    } catch (const std::exception& failure) {
      scans.Report(ErrorKind::kUnavailable, fmt::format("the scan failed: {}", failure.what()));
    }
  }
  spdlog::info("stopping");
  if (monitor) monitor->SetStopping();
  // The port stays open for the last acks.
  const auto on_progress = [&stop] { stop.NoteProgress(); };
  const ExitCode code = registry.Stop(on_progress) ? kSuccess : kFailure;
  stop.SetExitCode(code);
  registry.Join(on_progress);
  return code;
}

}  // namespace

void AddServe(CLI::App& app) {
  auto [serve, arguments] =
      AddCommand(app, "serve", "Serve the destinations of a conf folder", Serve);
  AddConf(serve, arguments);
  serve.footer("Example:\n  millrace serve --conf conf -Dcanal.port=11111");
}

}  // namespace millrace::cli
