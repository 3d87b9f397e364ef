#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/idle_poller.h"
#include "base/retry.h"
#include "base/wakeup.h"
#include "coordinator/managed_store.h"
#include "coordinator/zk_paths.h"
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

// Keeps the destinations in step with the files and the admin API until `stop`. A cluster is woken
// by ZooKeeper, but a single node has to look for what commands have written. `adopt` is called
// until it succeeds.
void KeepScanning(destination::Registry& registry, const config::ServerSettings& settings,
                  std::function<void()> adopt, Wakeup& wakeup, const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kLookPeriod{250};
  Retry log;
  const auto attempt = [&log](const auto& scan) {
    try {
      scan();
      return true;
    } catch (const std::exception& failure) {
      // The node reports a lost ZooKeeper once for all.
      if (TypeOf(failure).cause != Cause::kZooKeeper)
        log.Report(ErrorKind::kUnavailable, fmt::format("the scan failed: {}", failure.what()));
      return false;
    }
  };
  Clock::time_point scan_at = Clock::now() + settings.scan_interval;
  for (bool looks_soon = true;
       wakeup.WaitFor(stop, looks_soon ? kLookPeriod : scan_at - Clock::now());) {
    const bool is_due = Clock::now() >= scan_at;
    if (adopt && attempt(adopt)) adopt = nullptr;
    looks_soon = !attempt([&] { registry.ScanManaged(is_due); }) || !settings.cluster;
    if (is_due && settings.auto_scan) attempt([&] { registry.Scan(); });
    if (is_due) scan_at = Clock::now() + settings.scan_interval;
    if (!settings.cluster) registry.PublishStatuses();
  }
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
  const auto changed = std::make_shared<Wakeup>();
  if (!settings.cluster)
    registry.Open(destination::MakeLocalRunner,
                  std::make_unique<coordinator::FileManagedStore>(configuration.ManagedFolder()));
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
    node->zk().Listen(coordinator::kManagedFolder, changed);
    registry.Open(std::bind_front(&cluster::Node::MakeRunner, &*node),
                  std::make_unique<coordinator::ZkManagedStore>(node->zk()));
  }
  std::optional<monitor::Monitor> monitor;
  if (http_socket) {
    const admin::Stores::Server lent{
        .zk = node ? &node->zk() : nullptr,
        .status = std::bind_front(&destination::Registry::StatusOf, &registry),
        .on_change = [&](const std::string& name) {
          changed->Notify();
          registry.TakeEditsSoon(name);
        }};
    monitor.emplace(*std::move(http_socket), configuration,
                    node ? node->address() : fmt::format("{}:{}", settings.bind_address, port),
                    lent, [&registry] { return registry.Describe(); });
  }
  spdlog::info("{} {}:{}{}", server ? "listening on" : "publishing, with no client port, as",
               settings.bind_address.empty() ? "*" : settings.bind_address, port,
               settings.loopback_by_default
                   ? " (loopback only; set canal.ip or canal.passwd to serve other hosts)"
                   : "");
  const auto adopt = [&] {
    if (!node) return;
    coordinator::ZkManagedStore shared(node->zk());
    coordinator::FileManagedStore(configuration.ManagedFolder()).MoveInto(shared);
  };
  KeepScanning(registry, settings, adopt, *changed, stop.token());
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
