#include <array>

#include "server/admin/check.h"
#include "server/cli/arguments.h"
#include "server/cli/edit_arguments.h"

namespace millrace::cli {
namespace {

ExitCode Check(const ConfArguments& arguments) {
  return PrintCheck(
      [&](const auto& on_finding) { return admin::Check(arguments.Load(), on_finding); });
}

}  // namespace

void AddCheck(CLI::App& app) {
  auto [check, arguments] =
      AddCommand(app, "check", "Check a conf folder against its sources", Check);
  AddConf(check, arguments);
  check.footer("Example:\n  millrace check --conf conf");
}

}  // namespace millrace::cli
