#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>

#include "base/retry.h"
#include "server/cli/commands.h"
#include "server/cli/printer.h"
#include "server/config/reloading.h"
#include "server/history/start.h"
#include "server/stream/binlog_reader.h"

namespace millrace::cli {
namespace {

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

config::MysqlSettings SourceOf(const TailArguments& arguments) {
  config::MysqlSettings source = ServerAt(arguments.url, arguments.password_file);
  source.statements_as_text = arguments.print.statements;
  return source;
}

Cursor PresentOf(const stream::ReaderSettings& settings, const history::SchemaHistory& schemas) {
  source::Source source(settings.source, {});
  return history::StartAtPresent(source, schemas);
}

}  // namespace

config::MysqlSettings ServerAt(const std::string& url, const std::filesystem::path& password_file) {
  config::MysqlSettings server = config::ParseSourceUrl(url);
  if (!password_file.empty() || server.password.empty()) {
    server.password = config::PasswordFrom(password_file, "MILLRACE_PASSWORD");
  }
  return server;
}

ExitCode Tail(const TailArguments& arguments) {
  // There is nothing to store, and all that was read has been printed whenever it waits.
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, [](int) { std::_Exit(kSuccess); });

  Printer printer(arguments.print);
  const stream::ReaderSettings settings{SourceOf(arguments), printer.options()};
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

}  // namespace millrace::cli
