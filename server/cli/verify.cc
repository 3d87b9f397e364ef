#include <unistd.h>

#include <thread>

#include "base/text.h"
#include "server/cli/admin_context.h"
#include "server/destination/destination.h"
#include "server/format/text_encoder.h"
#include "server/verify/verifier.h"

namespace millrace::cli {
namespace {

// Orders are stored in hex, in a record that has to fit a ZooKeeper node.
constexpr size_t kMostOrderBytes = size_t{100} << 10;
constexpr size_t kOrderBytesPerKey = 2;

// On standard error, if that is a terminal.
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

// Has a destination send rows to one of its consumers again.
class Repairer {
 public:
  explicit Repairer(const VerifyArguments& arguments)
      : arguments_(arguments),
        context_(arguments.stream),
        client_id_(context_.Client(arguments.client_id)),
        delivered_(destination::OptionsOf(context_.settings()).tables) {
    delivered_.subscription =
        filter::TablePatterns(ConsumerIn(context_.record(), client_id_).filter);
  }

  void Send(const verify::TableReport& table) {
    if (table.differences.empty() && !(table.is_repaired_whole && table.is_cut_short)) return;
    const std::string name = format::Printable(table.source.ToString());
    if (!delivered_.Allows(table.source.database, table.source.table)) {
      fmt::print(stderr, "{} is not repaired: client {} does not get it.\n", name, client_id_);
      return;
    }
    const QualifiedName repaired(table.source.database, table.source.table);
    if (table.is_repaired_whole) {
      Await(PlaceOrder(context_, client_id_, {.repaired = repaired, .expected_rows = table.rows}));
      fmt::print(stderr, "Client {} has taken all of {} again.\n", client_id_, name);
      return;
    }
    for (auto row = table.differences.begin(); row != table.differences.end();) {
      SnapshotRequest order{.repaired = repaired};
      for (size_t bytes = 0; row != table.differences.end() && bytes < kMostOrderBytes; ++row)
        bytes += order.keys.emplace_back(row->packed_key).size() + kOrderBytesPerKey;
      order.expected_rows = order.keys.size();
      Await(PlaceOrder(context_, client_id_, std::move(order)));
    }
    fmt::print(stderr, "Client {} has taken {} of {} again{}.\n", client_id_,
               Counted(table.differences.size(), "key"), name,
               table.is_cut_short ? ", and more differ" : "");
  }

 private:
  void Await(uint64_t number) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(arguments_.wait);
    while (true) {
      const AdminContext now(arguments_.stream);
      const coordinator::ConsumerRecord& consumer = ConsumerIn(now.record(), client_id_);
      if (!consumer.snapshot || consumer.snapshot->number != number) {
        const std::optional<SnapshotProgress>& progress = consumer.cursor->snapshot;
        if (progress && progress->order == number && progress->done) return;
        Fail(ErrorKind::kRefused, "the repair was cancelled");
      }
      if (std::chrono::steady_clock::now() >= deadline) {
        Fail(ErrorKind::kUnavailable,
             "client {} has not taken the repair within {} s ({}). That order stays, as `millrace "
             "snapshot status` shows; verify again once it is done",
             client_id_, arguments_.wait, coordinator::SnapshotSummary::Of(consumer)->ToString());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }

  const VerifyArguments& arguments_;
  AdminContext context_;
  const int16_t client_id_;
  filter::TableFilter delivered_;
};

verify::Report CompareTables(const VerifyArguments& arguments) {
  const ProgressBar bar;
  return verify::Verify({.source = ServerAt(arguments.source, arguments.source_password_file),
                         .target = ServerAt(arguments.target, arguments.target_password_file),
                         .tables = filter::TablePatterns(arguments.tables),
                         .mapping = apply::Mapping(arguments.mapping),
                         .applier = arguments.applier,
                         .patience = std::chrono::seconds(arguments.wait),
                         .most_keys = arguments.most_keys,
                         .on_progress = std::bind_front(&ProgressBar::Show, &bar)});
}

}  // namespace

ExitCode Verify(const VerifyArguments& arguments) {
  std::optional<Repairer> repairer;  // First, so that a wrong consumer shows before the long part.
  if (arguments.repairs) repairer.emplace(arguments);
  const verify::Report report = CompareTables(arguments);
  if (arguments.json) {
    fmt::print("{}\n", report.Json());
  } else {
    for (const std::string& line : report.Lines()) PrintLine(line);
  }
  std::fflush(stdout);
  if (repairer) {
    for (const verify::TableReport& table : report.tables) repairer->Send(table);
  }
  return report.passes() ? kSuccess : kFailure;
}

}  // namespace millrace::cli
