#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "base/error.h"
#include "server/cli/commands.h"
#include "server/cli/log_format.h"

namespace millrace::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  millrace check --conf conf
  millrace serve --conf conf
  millrace tail mysql://canal@127.0.0.1:3306 --filter 'shop\..*'
  millrace decode mysql-bin.000042 --json

Exit codes: 0 success; 1 a check or the stream failed; 2 bad arguments or
configuration; 3 a port, the data folder, the source or ZooKeeper cannot be had.)";

CLI::Option* AddConf(CLI::App& command, ConfArguments& arguments) {
  CLI::Option* folder = command.add_option("--conf", arguments.folder, "A Canal conf folder")
                            ->required()
                            ->check(CLI::ExistingDirectory);
  command.add_option("-D", arguments.definitions, "Overrides a key of the files")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  return folder;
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

constexpr const char* kPositionHelp =
    "'now', FILE:OFFSET, a GTID set, or a time such as '2025-01-31 18:00:00+08:00'";

// Adds a subcommand that works on one destination.
template <typename Arguments>
CLI::App& AddAction(CLI::App& group, const char* name, const char* help, Arguments& arguments,
                    ExitCode (*action)(const Arguments&), ExitCode& code) {
  CLI::App& command = *group.add_subcommand(name, help);
  AddConf(command, arguments.target.conf);
  command.add_option("--destination", arguments.target.destination, "Needed if there are several");
  command.callback([&arguments, action, &code] { code = action(arguments); });
  return command;
}

void AddSchema(CLI::App& app, SchemaArguments& arguments, ExitCode& code) {
  CLI::App& group = *app.add_subcommand("schema", "Inspect and repair the schema history");
  group.require_subcommand(1);
  CLI::App& show =
      AddAction(group, "show", "Print a table's definition", arguments, ShowSchema, code);
  show.add_option("table", arguments.table, "schema.table")->required();
  show.add_option("--at", arguments.position, kPositionHelp)->type_name("POSITION");
  AddAction(group, "log", "List the recorded DDL", arguments, LogSchema, code)
      .add_option("table", arguments.table, "Only that of this schema.table");
  AddAction(group, "diff", "Compare the model with the live source", arguments, DiffSchema, code);
  CLI::App& set =
      AddAction(group, "set", "Supply a table's definition", arguments, SetSchema, code);
  set.add_option("table", arguments.table, "schema.table")->required();
  set.add_option("--file", arguments.file, "Holds its CREATE TABLE")
      ->required()
      ->check(CLI::ExistingFile);
  CLI::Option* at = set.add_option("--at", arguments.position, "Replace it from this position on")
                        ->type_name("POSITION");
  set.add_option("--client-id", arguments.client_id, "Supply it where this consumer lacks it")
      ->excludes(at);
  set.add_flag("--yes", arguments.confirmed, "Also replace a definition that fits the rows");
  AddAction(group, "rebuild", "Restore the versions that cursors name and the history lacks",
            arguments, RebuildSchema, code);
  AddAction(group, "export-canal", "Write the cursors' definitions into Canal's own TSDB",
            arguments, ExportSchemaToCanal, code);
  group.footer(
      "Examples:\n  millrace schema show shop.orders --conf conf --at mysql-bin.000042:4\n"
      "  millrace schema set shop.orders --conf conf --file orders.sql");
}

void AddCursor(CLI::App& app, CursorArguments& arguments, ExitCode& code) {
  CLI::App& group = *app.add_subcommand("cursor", "Show, move and remove consumers' cursors");
  group.require_subcommand(1);
  CLI::App& show = AddAction(group, "show", "Print the cursors", arguments, ShowCursors, code);
  CLI::App& set = AddAction(group, "set", "Move a cursor", arguments, SetCursor, code);
  set.add_option("position", arguments.position, std::string("'previous', ") + kPositionHelp)
      ->required();
  CLI::App& remove = AddAction(group, "remove", "Forget a consumer", arguments, RemoveCursor, code);
  for (CLI::App* command : {&show, &set, &remove}) {
    command->add_option("--client-id", arguments.client_id, "Needed if there are several");
    if (command != &show) command->add_flag("--yes", arguments.confirmed, "Even if that skips");
  }
  AddAction(group, "accept", "Do without transactions that the source lacks or has purged",
            arguments, AcceptGtids, code)
      .add_option("--gtids", arguments.gtids, "Exactly those to do without")
      ->type_name("SET")
      ->required();
  AddAction(group, "admit", "After cursors were lost, let consumers that have none start afresh",
            arguments, AdmitConsumers, code)
      .add_flag("--yes", arguments.confirmed, "Even though they may skip");
  group.footer(
      "Examples:\n  millrace cursor set '2025-01-31 18:00:00' --conf conf\n"
      "  millrace cursor set now --conf conf --client-id 1001 --yes");
}

void AddDefinition(CLI::App& app, DefinitionArguments& arguments, ExitCode& code) {
  CLI::App& group =
      *app.add_subcommand("definition", "Show and set what a cluster delivers for a destination");
  group.require_subcommand(1);
  AddAction(group, "show", "Print the current revision, and how these files differ", arguments,
            ShowDefinition, code);
  AddAction(group, "set", "Make these files the current revision", arguments, SetDefinition, code)
      .add_flag("--yes", arguments.confirmed, "Even if that changes it");
  group.footer("Example:\n  millrace definition set --conf conf --yes");
}

void AddCluster(CLI::App& app, ClusterArguments& arguments, ExitCode& code) {
  CLI::App& status = *app.add_subcommand("status", "Show a cluster's nodes, leaders and consumers");
  status.add_option("destination", arguments.destination, "Only this one");
  status.add_flag("--json", arguments.json, "Print it as JSON");
  status.footer("Example:\n  millrace status --zk zk1:2181,zk2:2181 --json");
  status.callback([&] { code = ShowStatus(arguments); });
  CLI::App& switchover = *app.add_subcommand("switchover", "Hand a destination to another node");
  switchover.add_option("destination", arguments.destination)->required();
  switchover.add_option("--to", arguments.successor, "A standby, as `status` names it")
      ->type_name("NODE");
  switchover.footer("Example:\n  millrace switchover example --conf conf --to 10.0.0.2:11111");
  switchover.callback([&] { code = SwitchOver(arguments); });
  for (CLI::App* command : {&status, &switchover}) {
    CLI::Option* conf = AddConf(*command, arguments.conf)->required(false);
    command->add_option("--zk", arguments.zookeeper, "As canal.zkServers, in place of --conf")
        ->type_name("HOSTS")
        ->excludes(conf);
  }
}

void AddApply(CLI::App& app, ApplyArguments& arguments, ExitCode& code) {
  CLI::App& apply = *app.add_subcommand("apply", "Keep tables in another MySQL in step");
  apply.option_defaults()->always_capture_default();
  CLI::Option* servers =
      apply.add_option("--server", arguments.servers, "One Millrace, or a comma list")
          ->type_name("HOST:PORT")
          ->delimiter(',')
          ->default_str("");
  apply.add_option("--zk", arguments.zookeeper, "As canal.zkServers, in place of --server")
      ->type_name("HOSTS")
      ->excludes(servers);
  apply.add_option("--zk-user", arguments.zookeeper_user, "With MILLRACE_ZOOKEEPER_PASSWORD");
  apply.add_option("--destination", arguments.destination);
  apply.add_option("--client-id", arguments.client_id,
                   "By default one of its own, kept on the target");
  apply.add_flag("--server-tls", arguments.server_tls, "Use TLS, and check the server's name");
  apply.add_option("--server-ca", arguments.server_ca, "The same, trusting these certificates")
      ->type_name("FILE");
  apply.add_option("--user", arguments.user, "As canal.user");
  apply
      .add_option("--password-file", arguments.password_file,
                  "The server's; else MILLRACE_SERVER_PASSWORD")
      ->type_name("FILE");
  apply.add_option("--filter", arguments.filter, "Patterns for schema.table, between commas")
      ->type_name("REGEX");
  apply
      .add_option("--target", arguments.target,
                  "mysql://user@host:port[?ssl-mode=MODE&ssl-ca=FILE]")
      ->required();
  apply
      .add_option("--target-password-file", arguments.target_password_file,
                  "Else it is taken from the URL or MILLRACE_PASSWORD")
      ->type_name("FILE");
  apply
      .add_option("--map", arguments.mapping,
                  "db=db2, db.table=db2.table2 or db.table.column=[column2]")
      ->type_name("RULE")
      ->default_str("");
  apply.add_option("--ddl", arguments.ddl, "What is applied without approval")
      ->check(CLI::IsMember({"lossless", "additive", "all"}));
  apply.add_option("--workers", arguments.workers)->check(CLI::Range(1, 256));
  apply
      .add_option("--group", arguments.group, "Source transactions in one of the target's, at most")
      ->check(CLI::Range(1, 10000));
  apply.add_flag("--allow-triggers", arguments.allows_triggers,
                 "Write to tables that have triggers");
  apply.add_flag("--allow-empty-target", arguments.allows_empty_target,
                 "Start on a target that lacks the source's tables or rows");
  apply.add_option("--spill-folder", arguments.spill_folder, "For transactions over 32 MiB")
      ->check(CLI::ExistingDirectory);
  apply.add_option("--metrics-port", arguments.metrics_port, "Serves /metrics; 0 for none");
  apply.add_option("--metrics-host", arguments.metrics_host);
  CLI::App& actions =
      *apply.add_option_group("Actions", "Each needs only --target, and then exits");
  actions.require_option(0, 1);
  const CLI::Option* status =
      actions.add_flag("--status")
          ->description("List the appliers, their positions and held statements");
  const CLI::Option* approve =
      actions.add_option("--approve", "Let a held statement run")->type_name("ID");
  const CLI::Option* skip =
      actions.add_option("--skip", "Pass over a held statement")->type_name("ID");
  const CLI::Option* forget =
      actions.add_option("--forget", "Remove the record of an abandoned applier")
          ->type_name("NAME");
  apply.footer(
      "Examples:\n  millrace apply --server 10.0.0.1:11111 --target mysql://copy@db2:3306 --map "
      "shop=shop_copy\n  millrace apply --target mysql://copy@db2:3306 --status");
  apply.callback([&arguments, &code, status, approve, skip, forget] {
    code = *status    ? ShowAppliers(arguments)
           : *approve ? DecideHeld(arguments, approve->as<std::string>(), true)
           : *skip    ? DecideHeld(arguments, skip->as<std::string>(), false)
           : *forget  ? RemoveApplier(arguments, forget->as<std::string>())
                      : Apply(arguments);
  });
}

void AddSnapshot(CLI::App& app, SnapshotArguments& arguments, ExitCode& code) {
  CLI::App& snapshot = *app.add_subcommand("snapshot", "Send a consumer the rows that tables hold");
  AddConf(snapshot, arguments.conf);
  snapshot.add_option(
      "NAME", arguments.words,
      "The destination; then status, pause, resume or cancel, unless --tables is given");
  snapshot.add_option("--destination", arguments.destination,
                      "The same, as other commands take it");
  snapshot.add_option("--tables", arguments.tables, "Patterns for schema.table, between commas")
      ->type_name("REGEX");
  snapshot.add_option("--where", arguments.where, "Only the rows for which this holds")
      ->type_name("SQL");
  snapshot.add_option("--client-id", arguments.client_id, "Needed if there are several");
  snapshot.add_option("--rate", arguments.rate,
                      "Rows a second at most, also with resume; 0 for no limit");
  snapshot.footer(
      "Examples:\n  millrace snapshot example --conf conf --tables 'shop\\.orders'\n"
      "  millrace snapshot example status --conf conf");
  snapshot.callback([&] { code = Snapshot(arguments); });
}

void AddVerify(CLI::App& app, VerifyArguments& arguments, ExitCode& code) {
  CLI::App& verify = *app.add_subcommand("verify", "Compare tables with their copies");
  const auto add_server = [&verify](const std::string& option, std::string& url,
                                    std::filesystem::path& password_file) {
    verify.add_option(option, url, "mysql://user@host:port[?ssl-mode=MODE&ssl-ca=FILE]")
        ->required();
    verify
        .add_option(option + "-password-file", password_file,
                    "Else it is taken from the URL or MILLRACE_PASSWORD")
        ->type_name("FILE");
  };
  add_server("--source", arguments.source, arguments.source_password_file);
  add_server("--target", arguments.target, arguments.target_password_file);
  verify.add_option("--tables", arguments.tables, "Patterns for schema.table, between commas")
      ->type_name("REGEX")
      ->required();
  verify
      .add_option("--map", arguments.mapping,
                  "db=db2, db.table=db2.table2 or db.table.column=[column2]")
      ->type_name("RULE");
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
  verify.add_option("--destination", arguments.stream.destination, "Needed if there are several")
      ->needs(repair);
  verify.add_option("--client-id", arguments.client_id, "Needed if there are several")
      ->needs(repair);
  verify.footer(
      "Example:\n  millrace verify --source mysql://canal@db:3306 --target mysql://copy@db2:3306 "
      "--tables 'shop\\..*'");
  verify.callback([&] { code = Verify(arguments); });
}

void AddCompare(CLI::App& app, CompareArguments& arguments, ExitCode& code) {
  CLI::App& compare = *app.add_subcommand("compare", "Hold Canal's rows against Millrace's");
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
  compare.callback([&] { code = Compare(arguments); });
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

  app.add_subcommand("passwd", "Read a password, and print its hash for canal.passwd")
      ->footer("Example:\n  millrace passwd < secret")
      ->callback([&] { code = HashPassword(); });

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

  SchemaArguments schema;
  AddSchema(app, schema, code);
  CursorArguments cursor;
  AddCursor(app, cursor, code);
  DefinitionArguments definition;
  AddDefinition(app, definition, code);
  ClusterArguments cluster;
  AddCluster(app, cluster, code);
  ApplyArguments applying;
  AddApply(app, applying, code);
  SnapshotArguments snapshot;
  AddSnapshot(app, snapshot, code);
  VerifyArguments verifying;
  AddVerify(app, verifying, code);
  CompareArguments comparing;
  AddCompare(app, comparing, code);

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
  millrace::cli::SetLogFormat(millrace::cli::LogFormat::kText);
  return millrace::cli::Run(argc, argv);
} catch (const std::exception& failure) {
  const millrace::cli::ExitCode code = millrace::cli::ExitCodeOf(failure);
  if (code != millrace::cli::kSuccess) std::fprintf(stderr, "millrace: %s\n", failure.what());
  return code;
}
