#include <unistd.h>

#include "base/text.h"
#include "server/admin/repairer.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/format/text_encoder.h"
#include "server/verify/verifier.h"

namespace millrace::cli {
namespace {

struct VerifyArguments {
  MysqlArguments source;
  MysqlArguments target;
  std::string tables;
  std::vector<std::string> mapping;
  std::string applier;
  uint32_t wait = 30;  // Seconds.
  size_t most_keys = 1000;
  bool json = false;
  bool repairs = false;
  DestinationArguments stream;
};

// ProgressBar draws on standard error, if that is a terminal.
class ProgressBar {
 public:
  ~ProgressBar() {
    if (is_shown_) std::fputs("\r\033[K", stderr);
  }

  void Show(const tsdb::TableName& table, uint64_t rows, uint64_t total) const {
    constexpr uint64_t kWidth = 20;
    if (!is_shown_) return;
    total = std::max<uint64_t>(total, 1);
    fmt::print(stderr, "\r[{:<{}}] {:3}% {} rows, {:.30}\033[K",
               std::string(kWidth * rows / total, '#'), kWidth, 100 * rows / total, rows,
               format::Printable(table.ToString()));
  }

 private:
  const bool is_shown_ = isatty(STDERR_FILENO) != 0;
};

verify::Report CompareTables(const VerifyArguments& arguments) {
  const ProgressBar bar;
  return verify::Verify({.source = arguments.source.Load(),
                         .target = arguments.target.Load(),
                         .tables = filter::TablePatterns(arguments.tables),
                         .mapping = apply::Mapping(arguments.mapping),
                         .applier = arguments.applier,
                         .patience = std::chrono::seconds(arguments.wait),
                         .most_keys = arguments.most_keys,
                         .on_progress = std::bind_front(&ProgressBar::Show, &bar)});
}

void RepairTable(admin::Repairer& repairer, const verify::TableReport& table) {
  using enum admin::Repairer::Outcome;
  const std::string name = format::Printable(table.source.ToString());
  const int16_t id = repairer.client_id();
  const admin::Repairer::Outcome outcome = repairer.Repair(table);
  if (outcome == kNotDelivered) {
    fmt::print(stderr, "{} is not repaired: client {} does not get it.\n", name, id);
  } else if (outcome == kSentTable) {
    fmt::print(stderr, "Client {} has taken all of {} again.\n", id, name);
  } else if (outcome == kSentKeys) {
    fmt::print(stderr, "Client {} has taken {} of {} again{}.\n", id,
               Counted(table.differences.size(), "key"), name,
               table.is_cut_short ? ", and more differ" : "");
  }
}

verify::Report CompareAndPrint(const VerifyArguments& arguments) {
  verify::Report report = CompareTables(arguments);
  if (arguments.json) {
    fmt::print("{}\n", report.Json());
  } else {
    for (const std::string& line : report.Lines()) PrintLine(line);
  }
  std::fflush(stdout);
  return report;
}

ExitCode Verify(const VerifyArguments& arguments) {
  if (!arguments.repairs) return CompareAndPrint(arguments).passes() ? kSuccess : kFailure;
  // The repairer comes first, so that a wrong consumer is reported before the long comparison.
  admin::AdminContext context = arguments.stream.Open();
  admin::Repairer repairer(context, arguments.stream.Named(context),
                           std::chrono::seconds(arguments.wait),
                           [&arguments] { return arguments.stream.Open().record(); });
  const verify::Report report = CompareAndPrint(arguments);
  for (const verify::TableReport& table : report.tables) RepairTable(repairer, table);
  return report.passes() ? kSuccess : kFailure;
}

}  // namespace

void AddVerify(CLI::App& app) {
  auto [verify, arguments] = AddCommand(app, "verify", "Compare tables with their copies", Verify);
  AddMysql(verify, "--source", arguments.source);
  AddMysql(verify, "--target", arguments.target);
  AddPatterns(verify, "--tables", arguments.tables)->required();
  AddMapping(verify, arguments.mapping);
  verify
      .add_option("--applier", arguments.applier,
                  "Whose records to go by, if the target has several")
      ->type_name("NAME");
  verify
      .add_option("--wait", arguments.wait,
                  "Seconds for the target to catch up, or to take a repair")
      ->check(CLI::Range(1, 86400))
      ->capture_default_str();
  verify
      .add_option("--max-keys", arguments.most_keys, "Differing keys to list and repair, at most")
      ->check(CLI::Range(1, 100000))
      ->capture_default_str();
  verify.add_flag("--json", arguments.json, "Print the report as JSON");
  CLI::Option* repair = verify.add_flag("--repair", arguments.repairs,
                                        "Send the differing keys through the stream again");
  repair->needs(AddConf(verify, arguments.stream.conf)->required(false)->needs(repair));
  AddDestination(verify, arguments.stream.destination)->needs(repair);
  for (CLI::Option* consumer : AddConsumer(verify, arguments.stream)) consumer->needs(repair);
  verify.footer(
      "Example:\n  millrace verify --source mysql://canal@db:3306 --target mysql://copy@db2:3306 "
      "--tables 'shop\\..*'");
}

}  // namespace millrace::cli
