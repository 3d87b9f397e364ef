#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>

#include "base/retry.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/history/start.h"
#include "server/stream/binlog_reader.h"

namespace millrace::cli {
namespace {

struct TailArguments {
  MysqlArguments source;
  PrintArguments print;
};

class TailObserver : public stream::BinlogReader::Observer {
 public:
  explicit TailObserver(Printer& printer) : printer_(printer) {}

  void OnConnected(const Position& from) override {
    if (!std::exchange(is_announced_, true)) spdlog::info("following from {}", from.Brief());
  }
  void OnProgress() override {
    if (std::exchange(is_failing_, false)) spdlog::info("has resumed");
    retry_.Succeed();
  }
  bool OnPause() override {
    printer_.Flush();
    return true;
  }

  void WaitAfter(const Error& failure) {
    is_failing_ = true;
    retry_.Report(failure.kind(), fmt::format("{}; trying again", failure.what()));
    retry_.Wait({});
  }

 private:
  Printer& printer_;
  Retry retry_;
  bool is_announced_ = false;
  bool is_failing_ = false;
};

Cursor PresentOf(const stream::ReaderSettings& settings, const history::SchemaHistory& schemas) {
  source::Source source(settings.source, {});
  return history::StartAtPresent(source, schemas);
}

ExitCode Tail(const TailArguments& arguments) {
  // Exiting at once is safe: nothing is stored, and the output is flushed before each wait.
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { std::_Exit(kSuccess); });

  Printer printer(arguments.print);
  stream::ReaderSettings settings{arguments.source.Load(), printer.options()};
  settings.source.statements_as_text = arguments.print.statements;
  const history::SchemaHistory schemas({.file = ":memory:"}, "tail");
  TailObserver observer(printer);
  stream::BinlogReader reader(settings, PresentOf(settings, schemas), schemas, printer.sink(),
                              observer);
  while (true) {
    try {
      reader.Follow({});
    } catch (const Error& error) {
      printer.Flush();
      if (error.kind() != ErrorKind::kUnavailable || reader.broken()) throw;
      observer.WaitAfter(error);
    }
  }
}

}  // namespace

void AddTail(CLI::App& app) {
  auto [tail, arguments] =
      AddCommand(app, "tail", "Print a server's changes as they are committed", Tail);
  tail.add_option("url", arguments.source.url, kUrlHelp)->required();
  tail.add_option("--password-file", arguments.source.password_file,
                  "Holds the password; else it is taken from the URL or MILLRACE_PASSWORD")
      ->type_name("FILE");
  AddPrint(tail, arguments.print);
  tail.footer("Example:\n  millrace tail mysql://canal@db:3306 --password-file secret --json");
}

}  // namespace millrace::cli
