#include <algorithm>

#include "base/error.h"
#include "server/binlog/table_difference.h"
#include "server/cli/holders.h"
#include "server/cli/schema_script.h"
#include "server/destination/destination.h"
#include "server/history/start.h"
#include "server/history/supply.h"

namespace millrace::cli {
namespace {

binlog::DecodeOptions OptionsFor(const Workspace& workspace, const Holder& holder) {
  binlog::DecodeOptions options = destination::OptionsOf(workspace.settings());
  options.tables.subscription = filter::TablePatterns(
      holder.client_id ? workspace.record().consumers.at(*holder.client_id).filter : "");
  return options;
}

// Throws kRefused if the file takes a mask off a column of `schema`. Returns how the two differ.
std::optional<std::string> Compare(const Workspace& workspace, tsdb::Schema schema,
                                   const history::Supply& supply) {
  const auto old = schema.Find(supply.table);
  if (!old || !old->known()) return "the model does not know the table";
  schema.DefineTable(supply.table, supply.create);
  const binlog::DecodeOptions options = destination::OptionsOf(workspace.settings());
  options.masks->Adopt(workspace.record().masks);
  history::RequireMasksKept(*options.masks, *old, *schema.Find(supply.table));
  return binlog::FindDifference(*old, *schema.Find(supply.table));
}

tsdb::Schema SchemaOf(Workspace& workspace, const Cursor& cursor) {
  return workspace.archive().Open(cursor.schema_version).schema();
}

void DescribeReplacement(const Workspace& workspace, tsdb::Schema schema,
                         const history::Supply& supply) {
  PrintLine("Taking the file for the source: " +
            Compare(workspace, std::move(schema), supply).value_or("no column differs"));
}

void ReplaceAtCursor(Workspace& workspace, const history::Supply& supply, Holder& holder) {
  holder.cursor =
      history::SupplyAtCursor(workspace.source(), workspace.archive(), holder.cursor, supply);
}

ExitCode ReplaceAt(Workspace& workspace, const history::Supply& supply, const Position& position,
                   bool confirmed) {
  std::vector<Holder> holders = HoldersOf(workspace.record());
  std::vector<Holder*> passed;  // They do not get the table, so its change has not stopped them.
  for (Holder& holder : holders) {
    const Position& place = holder.cursor.position;
    if (position.ProvablyCovers(place)) continue;
    const bool may_be_misled =
        OptionsFor(workspace, holder).tables.Allows(supply.table.database, supply.table.table);
    if (!Compare(workspace, SchemaOf(workspace, holder.cursor), supply)) continue;
    if (may_be_misled) {
      Fail(ErrorKind::kRefused,
           "{} is past that position, at {}; take it back with `millrace cursor set`, or choose a "
           "later position",
           holder.label, place.Brief());
    }
    if (!history::FindDdlAfter(workspace.source(), position, supply.table)) {
      passed.push_back(&holder);
    }
  }
  const std::vector<Cursor> known = workspace.record().LiveCursors();
  DescribeReplacement(workspace,
                      history::SchemaAt(workspace.source(), workspace.archive(), position, known),
                      supply);
  PrintLine("Rows are read with this definition from " + position.ToString());
  if (!confirmed) return AskForConfirmation();
  workspace.HoldOffPruning();
  history::SupplyAtCursor(
      workspace.source(), workspace.archive(),
      history::StartAt(workspace.source(), workspace.archive(), position, known), supply);
  for (Holder* holder : passed) ReplaceAtCursor(workspace, supply, *holder);
  StoreCursors(workspace, holders);
  PrintLine("The definition was replaced.");
  return kSuccess;
}

ExitCode ReplaceAtCursors(Workspace& workspace, const history::Supply& supply, bool confirmed) {
  std::vector<Holder> holders = HoldersOf(workspace.record());
  // The start never moves on. A stream from there repeats what is replaced at the others.
  if (holders.size() > 1)
    std::erase_if(holders, [](const Holder& each) { return !each.client_id; });
  for (const Holder& holder : holders) {
    if (const std::optional<std::string> place =
            history::FindDdlAfter(workspace.source(), holder.cursor.position, supply.table)) {
      Fail(ErrorKind::kRefused,
           "no stream lacks a definition of {}, and the DDL at {} lies ahead of a cursor; say with "
           "--at from which position the definition holds",
           supply.table.ToString(), *place);
    }
  }
  PrintLine("No stream lacks a definition of this table.");
  DescribeReplacement(workspace, SchemaOf(workspace, workspace.NewestCursor()), supply);
  for (const Holder& holder : holders) {
    PrintLine(fmt::format("It is replaced for {} from {}", holder.label,
                          holder.cursor.position.ToString()));
  }
  PrintLine("If rows from before the table changed lie ahead of a cursor, use --at instead.");
  if (!confirmed) return AskForConfirmation();
  for (Holder& holder : holders) ReplaceAtCursor(workspace, supply, holder);
  StoreCursors(workspace, holders);
  PrintLine("The definition was replaced.");
  return kSuccess;
}

}  // namespace

ExitCode SetSchema(const SchemaArguments& arguments) {
  history::Supply supply{ParseTableName(arguments.table)};
  Workspace workspace(arguments.target);
  supply.create = {.sql = ReadCreateTable(arguments.file),
                   .database = supply.table.database,
                   .server_version = workspace.source().facts().version,
                   .server_charset = workspace.source().facts().charset};
  tsdb::Schema trial = SchemaOf(workspace, workspace.NewestCursor());
  trial.DefineTable(supply.table, supply.create);
  if (const auto table = trial.Find(supply.table); !table->known()) {
    Fail(ErrorKind::kInvalid, "{} is not understood: {}", arguments.file.string(),
         table->unknown_reason);
  }

  history::RequireOwnName(supply);
  if (!arguments.position.empty()) {
    return ReplaceAt(workspace, supply, workspace.Locate(arguments.position), arguments.confirmed);
  }

  std::vector<std::pair<Holder, Position>> needs;
  const bool all_read = ForEach(HoldersOf(workspace.record()), [&](const Holder& holder) {
    if (arguments.client_id && holder.client_id != arguments.client_id) return;
    if (const std::optional<Position> need =
            history::FindNeed(workspace.source_settings(), workspace.archive(), holder.cursor,
                              OptionsFor(workspace, holder), supply.table)) {
      needs.emplace_back(holder, *need);
    }
  });
  if (needs.empty() && arguments.client_id) {
    Fail(ErrorKind::kRefused, "client {} lacks no definition of this table", *arguments.client_id);
  }
  if (needs.empty())
    return all_read ? ReplaceAtCursors(workspace, supply, arguments.confirmed) : kFailure;
  const auto& [first, place] = needs.front();
  const auto is_there = [&](const auto& need) {
    return need.second.ProvablyCovers(place) && place.ProvablyCovers(need.second);
  };
  if (!std::ranges::all_of(needs, is_there)) {
    for (const auto& [holder, need] : needs) {
      PrintLine(fmt::format("{} lacks a definition at {}", holder.label, need.ToString()));
    }
    PrintLine("Nothing was changed. Say with --client-id whose rows the file is for.");
    return kFailure;
  }
  Compare(workspace, SchemaOf(workspace, first.cursor), supply);
  history::SupplyWhereNeeded(workspace.source_settings(), workspace.archive(), first.cursor,
                             OptionsFor(workspace, first), supply);
  StoreCursors(workspace, {});
  PrintLine("The definition fits the rows that lacked one, and holds from " + place.ToString());
  return kSuccess;
}

}  // namespace millrace::cli
