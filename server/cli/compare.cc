#include <spdlog/spdlog.h>

#include "base/text.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/cli/stop_signal.h"
#include "server/config/reloading.h"
#include "server/verify/canal_comparison.h"

namespace millrace::cli {
namespace {

struct CompareArguments {
  std::string canal;
  std::string server;
  std::string destination;
  std::string user;
  std::filesystem::path password_file;
  uint64_t rows = 100'000;
};

ExitCode Compare(const CompareArguments& arguments) {
  const sigset_t signals = BlockStopSignals();
  const auto options_for = [&](const std::string& server) {
    return client::Options{
        .servers = {server},
        .user = arguments.user,
        .password = config::PasswordFrom(arguments.password_file, "MILLRACE_SERVER_PASSWORD"),
        .destination = arguments.destination,
        .log = [](std::string_view line) { spdlog::info(line); }};
  };
  const auto is_signalled = [&signals] {
    const timespec no_wait{};
    return sigtimedwait(&signals, nullptr, &no_wait) >= 0;
  };
  const auto [rows, differences] = verify::CompareWithCanal(
      options_for(arguments.canal), options_for(arguments.server), arguments.rows, is_signalled);
  for (const auto& [what, found] : differences) {
    Print("{} in {}, first at {}", what, Counted(found.rows, "row"), found.first);
  }
  const bool all_equal = rows > 0 && differences.empty();
  Print("Compared {}{}.", Counted(rows, "row"), all_equal ? ", and all are equal" : "");
  return all_equal ? kSuccess : kFailure;
}

}  // namespace

void AddCompare(CLI::App& app) {
  auto [compare, arguments] =
      AddCommand(app, "compare", "Hold Canal's rows against Millrace's", Compare);
  compare.add_option("--canal", arguments.canal)->type_name("HOST:PORT")->required();
  compare.add_option("--server", arguments.server, "Millrace")->type_name("HOST:PORT")->required();
  compare
      .add_option("--destination", arguments.destination,
                  "One on both servers that nothing else reads: its rows are consumed")
      ->required();
  compare.add_option("--user", arguments.user, "As canal.user");
  compare
      .add_option("--password-file", arguments.password_file,
                  "Of both servers; else MILLRACE_SERVER_PASSWORD")
      ->type_name("FILE");
  compare.add_option("--rows", arguments.rows, "Stop after this many, or at SIGINT")
      ->capture_default_str();
  compare.footer(
      "Example:\n  millrace compare --canal old:11111 --server new:11111 --destination trial");
}

}  // namespace millrace::cli
