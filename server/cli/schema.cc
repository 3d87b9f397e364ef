#include "base/text.h"
#include "server/admin/schema_override.h"
#include "server/admin/schemas.h"
#include "server/cli/arguments.h"
#include "server/cli/printer.h"
#include "server/history/schema_script.h"
#include "tsdb/table_text.h"

namespace millrace::cli {
namespace {

struct SchemaArguments : DestinationArguments {
  std::string table;  // schema.table
  std::string position;
  std::filesystem::path file;
};

ExitCode ShowSchema(const SchemaArguments& arguments) {
  const tsdb::TableName name = admin::ParseTableName(arguments.table);
  admin::AdminContext context = arguments.Open();
  const auto [position, table] = admin::FindTable(context, name, arguments.position);
  Print("-- {} at {}", name.ToString(), position.ToString());
  const std::string text = tsdb::CreateTableText(table) + ";\n";
  for (size_t at = 0, end = 0; at < text.size(); at = end + 1) {
    end = text.find('\n', at);
    PrintLine(std::string_view(text).substr(at, end - at));
  }
  return kSuccess;
}

void PrintLogEntry(const admin::SchemaLogEntry& entry) {
  constexpr size_t kShortId = 12;
  Print("{}  {}  {}", entry.version.substr(0, kShortId), FormatTime(entry.time),
        entry.after.ToString());
  if (!entry.change) return PrintLine("  all definitions, as read at a start");
  const tsdb::Statement& statement = entry.change->statement;
  std::string scope =
      statement.database.empty() ? "" : "in " + QuoteName(statement.database) + ": ";
  if (entry.change->defined) scope = "definition of " + entry.change->defined->ToString() + ": ";
  Print("  {}{}", scope, statement.sql);
}

ExitCode LogSchema(const SchemaArguments& arguments) {
  std::optional<tsdb::TableName> table;
  if (!arguments.table.empty()) table = admin::ParseTableName(arguments.table);
  admin::AdminContext context = arguments.Open();
  admin::VisitSchemaLog(context, table, PrintLogEntry);
  return kSuccess;
}

ExitCode DiffSchema(const DestinationArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  const history::Drift drift = admin::DiffSchema(context);
  for (const auto& [name, text] : drift.differing) {
    Print("differs  {}: {}", name.ToString(), text);
  }
  for (const auto& [name, text] : drift.unknown) {
    Print("unknown  {}: {}", name.ToString(), text);
  }
  Print("{} agree, {} differ, {} unknown", drift.agreeing, drift.differing.size(),
        drift.unknown.size());
  if (drift.differing.empty()) return kSuccess;
  PrintLine("DDL has bypassed the binlog. Give each table's definition to `millrace schema set`.");
  return kFailure;
}

void PrintReplacement(const admin::OverridePlan& plan) {
  PrintLine("Taking the file for the source: " + plan.difference.value_or("no column differs"));
  if (plan.place == admin::OverridePlan::Place::kPosition)
    return PrintLine("Rows are read with this definition from " + plan.position.ToString());
  for (const admin::NamedCursor& named : plan.cursors) {
    Print("It is replaced for {} from {}", named.label, named.cursor.position.ToString());
  }
  PrintLine("If rows from before the table changed lie ahead of a cursor, use --at instead.");
}

ExitCode SetSchema(const SchemaArguments& arguments) {
  using enum admin::OverridePlan::Place;
  const tsdb::TableName table = admin::ParseTableName(arguments.table);
  admin::AdminContext context = arguments.Open();
  const admin::OverridePlan plan = admin::PlanOverride(
      context, {table, history::ReadCreateTable(arguments.file), arguments.file.string(),
                arguments.position, arguments.Named(context)});
  if (plan.place == kUnclear) {
    for (const auto& [stream, position] : plan.needs) {
      Print("{} lacks a definition at {}", stream.label, position.ToString());
    }
    if (!plan.needs.empty())
      PrintLine("Nothing was changed. Say with --client-id whose rows the file is for.");
    return kFailure;
  }
  if (plan.place != kWhereNeeded) {
    PrintReplacement(plan);
    if (!arguments.confirmed) return AskForConfirmation();
  }
  admin::Apply(context, plan);
  PrintLine(plan.place != kWhereNeeded
                ? "The definition was replaced."
                : "The definition fits the rows that lacked one, and holds from " +
                      plan.position.ToString());
  return kSuccess;
}

ExitCode RebuildSchema(const DestinationArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  return admin::RebuildSchema(context) ? kSuccess : kFailure;
}

ExitCode ExportSchemaToCanal(const DestinationArguments& arguments) {
  admin::AdminContext context = arguments.Open();
  Print("Canal's tables have the definitions at {}.",
        Counted(admin::ExportSchemaToCanal(context), "cursor"));
  return kSuccess;
}

}  // namespace

void AddSchema(CLI::App& app) {
  CLI::App& group = *app.add_subcommand("schema", "Inspect and repair the schema history");
  group.require_subcommand(1);
  auto [show, showing] = AddAction(group, "show", "Print a table's definition", ShowSchema);
  show.add_option("table", showing.table, "schema.table")->required();
  show.add_option("--at", showing.position, kPositionHelp)->type_name("POSITION");

  auto [log, logging] = AddAction(group, "log", "List the recorded DDL", LogSchema);
  log.add_option("table", logging.table, "Only that of this schema.table");

  AddAction(group, "diff", "Compare the model with the live source", DiffSchema);

  auto [set, setting] = AddAction(group, "set", "Supply a table's definition", SetSchema);
  set.add_option("table", setting.table, "schema.table")->required();
  set.add_option("--file", setting.file, "Holds its CREATE TABLE")
      ->required()
      ->check(CLI::ExistingFile);
  CLI::Option* at = set.add_option("--at", setting.position, "Replace it from this position on")
                        ->type_name("POSITION");
  for (CLI::Option* consumer : AddConsumer(set, setting))
    consumer->description("Supply it where this consumer lacks it")->excludes(at);
  set.add_flag("--yes", setting.confirmed, "Also replace a definition that fits the rows");

  AddAction(group, "rebuild", "Restore the versions that cursors name and the history lacks",
            RebuildSchema);
  AddAction(group, "export-canal", "Write the cursors' definitions into Canal's own TSDB",
            ExportSchemaToCanal);
  group.footer(
      "Examples:\n  millrace schema show shop.orders --conf conf --at mysql-bin.000042:4\n"
      "  millrace schema set shop.orders --conf conf --file orders.sql");
}

}  // namespace millrace::cli
