#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <future>

#include "base/threads.h"
#include "client/consumer.h"
#include "proto/exact.h"
#include "server/apply/applier.h"
#include "server/apply/command_options.h"
#include "server/apply/housekeeping.h"
#include "server/apply/records/record_admin.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/cli/stop_signal.h"
#include "server/config/reloading.h"
#include "server/http/http_server.h"
#include "server/monitor/series.h"

namespace millrace::cli {
namespace {

using apply::Applier;

struct ApplyArguments {
  // Options that need no conversion are parsed straight into these two.
  apply::ApplySettings settings{.destination = "example"};
  client::Options consumer{.filter = R"(.*\..*)", .most_units_per_call = 500};
  std::string zookeeper;
  std::string zookeeper_user;
  bool server_tls = false;
  std::filesystem::path server_ca;
  std::filesystem::path password_file;
  MysqlArguments target;
  std::string ddl = "lossless";
  std::string metrics_host = "127.0.0.1";
  uint16_t metrics_port = 0;
  // At most one of these actions is given, and then no applier runs.
  const CLI::Option* status = nullptr;
  const CLI::Option* approve = nullptr;
  const CLI::Option* skip = nullptr;
  const CLI::Option* forget = nullptr;
};

apply::ApplySettings ApplySettingsOf(const ApplyArguments& arguments) {
  apply::ApplySettings settings = arguments.settings;
  settings.target = arguments.target.Load();
  settings.target.reply_timeout = apply::kTargetPatience;
  settings.ddl = apply::ParseDdlPolicy(arguments.ddl);
  return settings;
}

client::Options ConsumerOptionsOf(const ApplyArguments& arguments) {
  client::Options options = arguments.consumer;
  options.password = config::PasswordFrom(arguments.password_file, "MILLRACE_SERVER_PASSWORD");
  options.log = [](std::string_view line) {
    spdlog::log(line.starts_with("not consuming") ? spdlog::level::warn : spdlog::level::info,
                line);
  };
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

// ProgressLine redraws one line on a terminal. Elsewhere it logs a line now and then.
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

void RunApplier(const ApplyArguments& arguments) {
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
                      return http::MetricsResponse(monitor::ApplySeries(
                          settings.destination, applier.progress(), consumer.stats()));
                    });
  }

  const auto housekeeping = apply::StartHousekeeping(applier, running_lock);
  std::future<void> running = RunAsync([&] { consumer.Run(stop.get_token()); });
  ProgressLine line;
  const timespec poll_period{.tv_nsec = 100'000'000};
  while (running.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    if (sigtimedwait(&signals, nullptr, &poll_period) > 0) stop.request_stop();
    line.Show(applier.progress(), consumer.stats());
  }
  stop.request_stop();
  running.get();
}

// Prints the ranges of each origin that has GTIDs, or else the end of the last transaction in the
// last file.
void PrintApplied(const apply::AppliedSet& applied) {
  std::map<std::string, std::string> gtids;
  std::optional<apply::Range> last_file;
  int64_t newest = 0;
  for (const apply::Range& range : applied.ranges()) {
    if (range.origin.starts_with(apply::kLoadOrigin)) continue;
    newest = std::max(newest, range.newest);
    if (!range.origin.starts_with(exact::kFileOrigin)) {
      gtids[range.origin] += fmt::format(":{}-{}", range.first, range.last);
    } else if (!last_file || range.origin == last_file->origin ||
               range.newest >= last_file->newest) {
      last_file = range;
    }
  }
  for (const auto& [origin, ranges] : gtids) Print("  applied {}{}", origin, ranges);
  if (last_file) {
    const std::string file = last_file->origin.substr(last_file->origin.find('/') + 1);
    Print("  applied up to {}:{}", file.substr(0, file.rfind('@')), last_file->last);
  }
  PrintLine(gtids.empty() && !last_file
                ? "  has applied nothing from the binlog yet"
                : "  its newest transaction was committed at " + FormatTime(newest));
}

void PrintPending(const apply::PendingStatement& statement) {
  Print("  {} at {}: {}", statement.is_held ? "held" : "under way", statement.position,
        statement.text);
  if (!statement.is_held) return;
  PrintLine("    because " + statement.reason);
  PrintLine("    to run it:  millrace apply --target URL --approve " + statement.id);
  PrintLine("    to skip it: millrace apply --target URL --skip " + statement.id);
}

void ShowAppliers(const config::MysqlSettings& target) {
  const std::vector<apply::ApplierStatus> appliers = apply::ListAppliers(target);
  if (appliers.empty()) PrintLine("The target has no appliers that this account can see.");
  for (const apply::ApplierStatus& applier : appliers) {
    Print("{}: {}", applier.name,
          !applier.is_running   ? "of an earlier release, which may be running"
          : *applier.is_running ? "running"
                                : "not running");
    PrintApplied(applier.applied);
    std::ranges::for_each(applier.statements, PrintPending);
  }
}

void DecideHeld(const config::MysqlSettings& target, const std::string& id, bool approved) {
  PrintLine((approved ? "Approved: " : "Skipped: ") + apply::DecideStatement(target, id, approved));
}

void RemoveApplier(const config::MysqlSettings& target, const std::string& name) {
  const apply::ApplierName applier = apply::ForgetApplier(target, name);
  Print("Forgot {}. Its tables stay. To remove its cursor on the server, run:", applier.record());
  Print("  millrace cursor remove --conf DIR --destination {} --client-id {} --yes",
        applier.destination, applier.client_id);
}

ExitCode Apply(const ApplyArguments& arguments) {
  if (*arguments.status) {
    ShowAppliers(arguments.target.Load());
  } else if (*arguments.approve) {
    DecideHeld(arguments.target.Load(), arguments.approve->as<std::string>(), true);
  } else if (*arguments.skip) {
    DecideHeld(arguments.target.Load(), arguments.skip->as<std::string>(), false);
  } else if (*arguments.forget) {
    RemoveApplier(arguments.target.Load(), arguments.forget->as<std::string>());
  } else {
    RunApplier(arguments);
  }
  return kSuccess;
}

}  // namespace

void AddApply(CLI::App& app) {
  auto [apply, arguments] = AddCommand(app, "apply", "Keep tables in another MySQL in step", Apply);
  apply::ApplySettings& settings = arguments.settings;
  client::Options& consumer = arguments.consumer;
  apply.option_defaults()->always_capture_default();
  CLI::Option* servers =
      apply.add_option("--server", consumer.servers, "One Millrace, or a comma list")
          ->type_name("HOST:PORT")
          ->delimiter(',')
          ->default_str("");
  apply.add_option("--zk", arguments.zookeeper, "As canal.zkServers, in place of --server")
      ->type_name("HOSTS")
      ->excludes(servers);
  apply.add_option("--zk-user", arguments.zookeeper_user, "With MILLRACE_ZOOKEEPER_PASSWORD");
  apply.add_option("--destination", settings.destination);
  apply.add_option("--client-id", settings.client_id,
                   "By default one of its own, kept on the target");
  apply.add_flag("--server-tls", arguments.server_tls, "Use TLS, and check the server's name");
  apply.add_option("--server-ca", arguments.server_ca, "The same, trusting these certificates")
      ->type_name("FILE");
  apply.add_option("--user", consumer.user, "As canal.user");
  apply
      .add_option("--password-file", arguments.password_file,
                  "The server's; else MILLRACE_SERVER_PASSWORD")
      ->type_name("FILE");
  AddPatterns(apply, "--filter", consumer.filter);
  AddMysql(apply, "--target", arguments.target);
  AddMapping(apply, settings.mapping)->default_str("");
  apply.add_option("--ddl", arguments.ddl, "What is applied without approval")
      ->check(CLI::IsMember({"lossless", "additive", "all"}));
  apply.add_option("--workers", settings.workers)->check(CLI::Range(1, 256));
  apply
      .add_option("--group", consumer.most_units_per_call,
                  "Source transactions in one of the target's, at most")
      ->check(CLI::Range(1, 10000));
  apply.add_flag("--allow-triggers", settings.allows_triggers,
                 "Write to tables that have triggers");
  apply.add_flag("--allow-empty-target", settings.allows_empty_target,
                 "Start on a target that lacks the source's tables or rows");
  apply.add_option("--spill-folder", consumer.spill_folder, "For transactions over 32 MiB")
      ->check(CLI::ExistingDirectory);
  apply.add_option("--metrics-port", arguments.metrics_port, "Serves /metrics; 0 for none");
  apply.add_option("--metrics-host", arguments.metrics_host);
  CLI::App& actions =
      *apply.add_option_group("Actions", "Each needs only --target, and then exits");
  actions.require_option(0, 1);
  arguments.status = actions.add_flag("--status")
                         ->description("List the appliers, their positions and held statements");
  arguments.approve = actions.add_option("--approve", "Let a held statement run")->type_name("ID");
  arguments.skip = actions.add_option("--skip", "Pass over a held statement")->type_name("ID");
  arguments.forget = actions.add_option("--forget", "Remove the record of an abandoned applier")
                         ->type_name("NAME");
  apply.footer(
      "Examples:\n  millrace apply --server 10.0.0.1:11111 --target mysql://copy@db2:3306 --map "
      "shop=shop_copy\n  millrace apply --target mysql://copy@db2:3306 --status");
}

}  // namespace millrace::cli
