#include <spdlog/spdlog.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "base/retry.h"
#include "base/threads.h"
#include "client/consumer.h"
#include "server/apply/applier.h"
#include "server/apply/records/record_admin.h"
#include "server/cli/admin_context.h"
#include "server/config/reloading.h"
#include "server/http/http_server.h"

namespace millrace::cli {
namespace {

using apply::Applier;

apply::ApplySettings ApplySettingsOf(const ApplyArguments& arguments) {
  apply::ApplySettings settings{ServerAt(arguments.target, arguments.target_password_file),
                                arguments.destination,
                                arguments.client_id,
                                arguments.mapping,
                                arguments.ddl == "all"        ? apply::DdlPolicy::kAll
                                : arguments.ddl == "additive" ? apply::DdlPolicy::kAdditive
                                                              : apply::DdlPolicy::kLossless,
                                arguments.workers,
                                arguments.allows_triggers};
  settings.allows_empty_target = arguments.allows_empty_target;
  settings.target.reply_timeout = std::chrono::minutes(10);
  return settings;
}

client::Options ConsumerOptionsOf(const ApplyArguments& arguments) {
  client::Options options{
      .servers = arguments.servers,
      .user = arguments.user,
      .password = config::PasswordFrom(arguments.password_file, "MILLRACE_SERVER_PASSWORD"),
      .filter = arguments.filter,
      .most_units_per_call = arguments.group,
      .spill_folder = arguments.spill_folder,
      .log = [](std::string_view line) {
        spdlog::log(line.starts_with("not consuming") ? spdlog::level::warn : spdlog::level::info,
                    line);
      }};
  if (arguments.server_tls || !arguments.server_ca.empty())
    options.tls.mode = net::TlsMode::kVerifyIdentity;
  if (!arguments.server_ca.empty())
    options.tls.trusted_certificates = config::TrustStoreFile(arguments.server_ca, "");
  if (!arguments.zookeeper.empty()) {
    options.zookeeper = coordinator::Ensemble::Parse(arguments.zookeeper);
    options.zookeeper->user = arguments.zookeeper_user;
    options.zookeeper->password = config::PasswordFrom({}, "MILLRACE_ZOOKEEPER_PASSWORD").Get();
  }
  if (options.servers.empty() && !options.zookeeper)
    Fail(ErrorKind::kInvalid, "--server or --zk is required");
  return options;
}

std::vector<prometheus::MetricFamily> ApplySeries(const std::string& destination,
                                                  const Applier::Progress& progress,
                                                  const client::Stats& stats) {
  std::vector<prometheus::MetricFamily> families;
  const auto add = [&](const std::string& name, const char* help, auto value) {
    const auto number = static_cast<double>(value);
    families.push_back(
        {"millrace_apply_" + name,
         help,
         name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge,
         {{.label = {{"destination", destination}}, .counter = {number}, .gauge = {number}}}});
  };
  add("transactions_total", "Source transactions applied.", progress.transactions);
  add("rows_total", "Row changes applied.", progress.rows);
  add("repeats_total", "Transactions that came again, and were passed over.", progress.repeats);
  add("retries_total", "Attempts that failed, and were repeated.", stats.retries);
  add("connections_total", "Connections to a leader.", stats.connections);
  add("calls_total", "Groups that a worker has handled.", stats.handler_calls);
  add("call_seconds_total", "The time that they took.", stats.handler_seconds);
  add("connected", "1 while it consumes.", !stats.server.empty());
  add("paused", "1 while DDL waits for an operator.", progress.paused);
  add("lag_seconds", "The age of the oldest fetched transaction that is not applied.",
      stats.lag_seconds);
  add("queued_transactions", "Fetched, and not yet applied with all before them.",
      stats.queued_units);
  add("worker_skew", "The busiest worker's time over the mean.", stats.skew);
  return families;
}

// One line that is redrawn on a terminal; elsewhere, a log line now and then.
class ProgressLine {
 public:
  ~ProgressLine() {
    if (is_terminal_) std::fputs("\n", stdout);
  }

  void Show(const Applier::Progress& progress, const client::Stats& stats) {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> passed = now - shown_at_;
    if (passed < std::chrono::seconds(is_terminal_ ? 1 : 30) ||
        (!is_terminal_ && progress.rows == rows_))
      return;
    const std::string line =
        fmt::format("{}: {} transactions, {} rows, {:.0f} rows/s, lag {:.0f} s",
                    progress.paused          ? "paused"
                    : !stats.problem.empty() ? "waiting"
                                             : "applying",
                    progress.transactions, progress.rows,
                    static_cast<double>(progress.rows - rows_) / passed.count(), stats.lag_seconds);
    rows_ = progress.rows;
    shown_at_ = now;
    if (!is_terminal_) return spdlog::info(line);
    fmt::print("\x1b[K{}\r", line);
    std::fflush(stdout);
  }

 private:
  const bool is_terminal_ = ::isatty(STDOUT_FILENO) == 1;
  std::chrono::steady_clock::time_point shown_at_ = std::chrono::steady_clock::now();
  uint64_t rows_ = 0;
};

// Logs the task's failures, and spaces them out.
std::jthread EverySecond(const char* purpose, std::function<void()> task) {
  return StartThread([purpose, task = std::move(task)](const std::stop_token& stop) {
    Retry log;
    while (SleepFor(stop, std::chrono::seconds(1))) {
      try {
        task();
        log.Succeed();
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kCancelled) return;
        log.Report(ErrorKind::kUnavailable, fmt::format("cannot {}: {}", purpose, error.what()));
        log.Wait(stop);
      }
    }
  });
}

}  // namespace

ExitCode Apply(const ApplyArguments& arguments) {
  const apply::ApplySettings settings = ApplySettingsOf(arguments);
  Applier applier(settings);
  client::Options options = ConsumerOptionsOf(arguments);
  applier.Prepare(options);
  const sigset_t signals = BlockStopSignals();
  std::stop_source stop;
  apply::RunningLock running_lock(
      settings.target, apply::RecordName(options.destination, options.client_id), stop.get_token());
  running_lock.Renew();
  spdlog::info("applies {} as client {}, on {} workers", options.destination, options.client_id,
               options.workers);
  client::Consumer consumer(options,
                            [&applier](const client::Work& work) { applier.Handle(work); });
  std::optional<http::HttpServer> metrics;
  if (arguments.metrics_port != 0) {
    metrics.emplace(net::Listen(arguments.metrics_host, arguments.metrics_port, "--metrics-port"),
                    std::nullopt, [&](const http::Request&) {
                      return http::MetricsResponse(
                          ApplySeries(arguments.destination, applier.progress(), consumer.stats()));
                    });
  }

  const std::jthread compactor = EverySecond("compact its records", [&] { applier.Compact(); });
  const std::jthread renewer = EverySecond("show that it runs", [&] { running_lock.Renew(); });
  const std::jthread watcher =
      EverySecond("look for a restart of the target", [&] { applier.CheckForRestart(); });
  std::future<void> running = RunAsync([&] { consumer.Run(stop.get_token()); });
  ProgressLine line;
  const timespec look{.tv_nsec = 100'000'000};
  while (running.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    if (sigtimedwait(&signals, nullptr, &look) > 0) stop.request_stop();
    line.Show(applier.progress(), consumer.stats());
  }
  stop.request_stop();
  running.get();
  return kSuccess;
}

}  // namespace millrace::cli
