#include "server/admin/check.h"
#include "server/cli/arguments.h"

namespace millrace::cli {
namespace {

const char* PrefixOf(admin::Finding::Kind kind) {
  using enum admin::Finding::Kind;
  switch (kind) {
    case kServer:
      return "server";
    case kDestination:
      return "\ndestination ";
    case kSetting:
      return "      ";
    case kOk:
      return "ok    ";
    case kWarning:
      return "warn  ";
    default:
      return "FAIL  ";
  }
}

ExitCode Check(const ConfArguments& arguments) {
  const size_t failures = admin::Check(arguments.Load(), [](const admin::Finding& finding) {
    fmt::print("{}{}\n", PrefixOf(finding.kind), finding.text);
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
