#include <array>

#include "server/admin/check.h"
#include "server/cli/arguments.h"

namespace millrace::cli {
namespace {

// In the order of admin::Finding::Kind.
constexpr std::array kPrefixes = {"server", "\ndestination ", "      ",
                                  "ok    ", "warn  ",         "FAIL  "};

ExitCode Check(const ConfArguments& arguments) {
  const size_t failures = admin::Check(arguments.Load(), [](const admin::Finding& finding) {
    fmt::print("{}{}\n", kPrefixes.at(static_cast<size_t>(finding.kind)), finding.text);
  });
  fmt::print("\n{} failed\n", failures);
  return failures == 0 ? kSuccess : kFailure;
}

}  // namespace

void AddCheck(CLI::App& app) {
  auto [check, arguments] =
      AddCommand(app, "check", "Check a conf folder against its sources", Check);
  AddConf(check, arguments);
  check.footer("Example:\n  millrace check --conf conf");
}

}  // namespace millrace::cli
