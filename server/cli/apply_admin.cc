#include <algorithm>

#include "proto/exact.h"
#include "server/apply/records/record_admin.h"
#include "server/cli/admin_context.h"

namespace millrace::cli {
namespace {

config::MysqlSettings ApplyTarget(const ApplyArguments& arguments) {
  return ServerAt(arguments.target, arguments.target_password_file);
}

// The ranges of each origin with GTIDs, or the end of the last transaction in the last file.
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
  for (const auto& [origin, ranges] : gtids)
    PrintLine(fmt::format("  applied {}{}", origin, ranges));
  if (last_file) {
    const std::string file = last_file->origin.substr(last_file->origin.find('/') + 1);
    PrintLine(
        fmt::format("  applied up to {}:{}", file.substr(0, file.rfind('@')), last_file->last));
  }
  PrintLine(gtids.empty() && !last_file
                ? "  has applied nothing from the binlog yet"
                : "  its newest transaction was committed at " + FormatTime(newest));
}

void PrintPending(const apply::PendingStatement& statement) {
  PrintLine(fmt::format("  {} at {}: {}", statement.is_held ? "held" : "under way",
                        statement.position, statement.text));
  if (!statement.is_held) return;
  PrintLine("    because " + statement.reason);
  PrintLine("    to run it:  millrace apply --target URL --approve " + statement.id);
  PrintLine("    to skip it: millrace apply --target URL --skip " + statement.id);
}

}  // namespace

ExitCode ShowAppliers(const ApplyArguments& arguments) {
  const std::vector<apply::ApplierStatus> appliers = apply::ListAppliers(ApplyTarget(arguments));
  if (appliers.empty()) PrintLine("The target has no appliers that this account can see.");
  for (const apply::ApplierStatus& applier : appliers) {
    PrintLine(fmt::format("{}: {}", applier.name,
                          !applier.is_running   ? "of an earlier release, which may be running"
                          : *applier.is_running ? "running"
                                                : "not running"));
    PrintApplied(applier.applied);
    std::ranges::for_each(applier.statements, PrintPending);
  }
  return kSuccess;
}

ExitCode DecideHeld(const ApplyArguments& arguments, const std::string& id, bool approved) {
  PrintLine((approved ? "Approved: " : "Skipped: ") +
            apply::DecideStatement(ApplyTarget(arguments), id, approved));
  return kSuccess;
}

ExitCode RemoveApplier(const ApplyArguments& arguments, const std::string& name) {
  const apply::ApplierName applier = apply::ForgetApplier(ApplyTarget(arguments), name);
  PrintLine(fmt::format("Forgot {}. Its tables stay. To remove its cursor on the server, run:",
                        applier.record()));
  PrintLine(fmt::format("  millrace cursor remove --conf DIR --destination {} --client-id {} --yes",
                        applier.destination, applier.client_id));
  return kSuccess;
}

}  // namespace millrace::cli
