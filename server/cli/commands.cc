#include "server/cli/commands.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/error.h"
#include "server/cli/log_format.h"

namespace millrace::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  millrace check --conf conf
  millrace serve --conf conf
  millrace tail mysql://canal@127.0.0.1:3306 --filter 'shop\..*'
  millrace decode mysql-bin.000042 --json

Exit codes: 0 success; 1 a check or the stream failed; 2 bad arguments or
configuration; 3 a port, the data folder, the source or ZooKeeper cannot be had.)";

ExitCode ExitCodeOf(ErrorKind kind) {
  if (kind == ErrorKind::kCancelled) return kSuccess;
  if (kind == ErrorKind::kInvalid) return kUsage;
  return kind == ErrorKind::kUnavailable ? kUnavailable : kFailure;
}

}  // namespace

int Main(int argc, char** argv, std::initializer_list<void (*)(CLI::App&)> commands) try {
  std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("millrace"));
  SetLogFormat(LogFormat::kText);
  CLI::App app("Millrace reads MySQL's binlog and serves the changes to Canal's clients.",
               "millrace");
  app.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  app.footer(kFooter);
  app.require_subcommand(1);
  for (const auto add : commands) add(app);
  try {
    app.parse(argc, argv);  // This also runs the command.
  } catch (const CLI::RuntimeError& result) {
    return result.get_exit_code();
  } catch (const CLI::ExtrasError&) {
    // Its own text repeats the arguments, and one may be a password.
    Fail(ErrorKind::kInvalid, "an argument was not expected; see --help");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kUsage;
  }
  return kSuccess;
} catch (const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  const ExitCode code = error != nullptr ? ExitCodeOf(error->kind()) : kFailure;
  if (code != kSuccess) std::fprintf(stderr, "millrace: %s\n", failure.what());
  return code;
}

}  // namespace millrace::cli
