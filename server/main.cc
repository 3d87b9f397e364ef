#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "proto/error.h"
#include "server/cli/commands.h"

namespace millrace::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  millrace check --conf conf
  millrace serve --conf conf
  millrace tail mysql://canal@127.0.0.1:3306 --filter 'shop\..*'
  millrace decode mysql-bin.000042 --json

Exit codes: 0 success; 1 a check or the stream failed; 2 bad arguments or
configuration; 3 the port, the data folder or the source cannot be had.)";

void AddConf(CLI::App& command, ConfArguments& arguments) {
  command.add_option("--conf", arguments.folder, "A Canal conf folder")
      ->required()
      ->check(CLI::ExistingDirectory);
  command.add_option("-D", arguments.definitions, "Overrides a key of the files")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
}

void AddPrint(CLI::App& command, PrintArguments& arguments) {
  command.add_flag("--json", arguments.json, "Print Canal's flat messages, one to a line");
  command.add_option("--filter", arguments.filter, "Patterns for schema.table, between commas")
      ->type_name("REGEX");
  command.add_option("--timezone", arguments.time_zone, "For TIMESTAMP values; by default local")
      ->type_name("ZONE");
  command.add_flag("--statements", arguments.statements,
                   "Print statement-format DML as text, rather than stop at it");
}

ExitCode Run(int argc, char** argv) {
  CLI::App app("Millrace reads MySQL's binlog and serves the changes to Canal's clients.",
               "millrace");
  app.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  app.footer(kFooter);
  app.require_subcommand(1);
  ExitCode code = kSuccess;

  ConfArguments conf;
  CLI::App& serve = *app.add_subcommand("serve", "Serve the destinations of a conf folder");
  AddConf(serve, conf);
  serve.footer("Example:\n  millrace serve --conf conf -Dcanal.port=11111");
  serve.callback([&] { code = Serve(conf); });

  CLI::App& check = *app.add_subcommand("check", "Check a conf folder against its sources");
  AddConf(check, conf);
  check.footer("Example:\n  millrace check --conf conf");
  check.callback([&] { code = Check(conf); });

  TailArguments tailing;
  CLI::App& tail = *app.add_subcommand("tail", "Print a server's changes as they are committed");
  tail.add_option("url", tailing.url, "mysql://user@host:port[?ssl-mode=MODE&ssl-ca=FILE]")
      ->required();
  tail.add_option("--password-file", tailing.password_file,
                  "Holds the password; else it is taken from the URL or MILLRACE_PASSWORD")
      ->type_name("FILE");
  AddPrint(tail, tailing.print);
  tail.footer("Example:\n  millrace tail mysql://canal@db:3306 --password-file secret --json");
  tail.callback([&] { code = Tail(tailing); });

  DecodeArguments decoding;
  CLI::App& decode = *app.add_subcommand("decode", "Print the changes in binlog files");
  decode.add_option("files", decoding.files, "In the order they were written")
      ->required()
      ->check(CLI::ExistingFile);
  decode
      .add_option("--schema", decoding.schema_file,
                  "The tables as of the first file, from mysqldump --no-data --databases")
      ->check(CLI::ExistingFile);
  AddPrint(decode, decoding.print);
  decode.footer("Example:\n  millrace decode --schema shop.sql mysql-bin.000042 mysql-bin.000043");
  decode.callback([&] { code = Decode(decoding); });

  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    // Its own text repeats the arguments, and one may be a password.
    Fail(ErrorKind::kInvalid, "an argument was not expected; see --help");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kUsage;
  }
  return code;
}

ExitCode ExitCodeOf(const std::exception& failure) {
  const auto* error = dynamic_cast<const Error*>(&failure);
  if (error == nullptr) return kFailure;
  if (error->kind() == ErrorKind::kCancelled) return kSuccess;
  if (error->kind() == ErrorKind::kInvalid) return kUsage;
  return error->kind() == ErrorKind::kUnavailable ? kUnavailable : kFailure;
}

}  // namespace
}  // namespace millrace::cli

int main(int argc, char** argv) try {
  std::signal(SIGPIPE, SIG_IGN);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("millrace"));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l %v");
  return millrace::cli::Run(argc, argv);
} catch (const std::exception& failure) {
  const millrace::cli::ExitCode code = millrace::cli::ExitCodeOf(failure);
  if (code != millrace::cli::kSuccess) std::fprintf(stderr, "millrace: %s\n", failure.what());
  return code;
}
