#include <algorithm>

#include "base/error.h"
#include "server/binlog/table_difference.h"
#include "server/cli/named_cursor.h"
#include "server/cli/schema_script.h"
#include "server/destination/destination.h"
#include "server/history/start.h"
#include "server/history/table_override.h"

namespace millrace::cli {
namespace {

binlog::DecodeOptions OptionsFor(const AdminContext& context, const NamedCursor& named) {
  binlog::DecodeOptions options = destination::OptionsOf(context.settings());
  options.tables.subscription = filter::TablePatterns(
      named.client_id ? context.record().consumers.at(*named.client_id).filter : "");
  return options;
}

// Throws kRefused if the file takes a mask off a column of `schema`. Returns how the two differ.
std::optional<std::string> Compare(const AdminContext& context, tsdb::Schema schema,
                                   const history::TableOverride& table_override) {
  const auto old = schema.Find(table_override.table);
  if (!old || !old->known()) return "the model does not know the table";
  schema.DefineTable(table_override.table, table_override.create);
  const binlog::DecodeOptions options = destination::OptionsOf(context.settings());
  options.masks->Adopt(context.record().masks);
  history::RequireMasksKept(*options.masks, *old, *schema.Find(table_override.table));
  return binlog::FindDifference(*old, *schema.Find(table_override.table));
}

tsdb::Schema SchemaOf(AdminContext& context, const Cursor& cursor) {
  return context.schemas().Open(cursor.schema_version).schema();
}

void DescribeReplacement(const AdminContext& context, tsdb::Schema schema,
                         const history::TableOverride& table_override) {
  PrintLine("Taking the file for the source: " +
            Compare(context, std::move(schema), table_override).value_or("no column differs"));
}

void ReplaceAtCursor(AdminContext& context, const history::TableOverride& table_override,
                     NamedCursor& named) {
  named.cursor =
      history::OverrideAtCursor(context.source(), context.schemas(), named.cursor, table_override);
}

ExitCode ReplaceAt(AdminContext& context, const history::TableOverride& table_override,
                   const Position& position, bool confirmed) {
  std::vector<NamedCursor> named_cursors = NamedCursorsOf(context.record());
  std::vector<NamedCursor*>
      passed;  // They do not get the table, so its change has not stopped them.
  for (NamedCursor& named : named_cursors) {
    const Position& place = named.cursor.position;
    if (position.ProvablyCovers(place)) continue;
    const bool may_be_misled =
        OptionsFor(context, named)
            .tables.Allows(table_override.table.database, table_override.table.table);
    if (!Compare(context, SchemaOf(context, named.cursor), table_override)) continue;
    if (may_be_misled) {
      Fail(ErrorKind::kRefused,
           "{} is past that position, at {}; take it back with `millrace cursor set`, or choose a "
           "later position",
           named.label, place.Brief());
    }
    if (!history::FindDdlAfter(context.source(), position, table_override.table)) {
      passed.push_back(&named);
    }
  }
  const std::vector<Cursor> known = context.record().LiveCursors();
  DescribeReplacement(context,
                      history::SchemaAt(context.source(), context.schemas(), position, known),
                      table_override);
  PrintLine("Rows are read with this definition from " + position.ToString());
  if (!confirmed) return AskForConfirmation();
  context.HoldOffPruning();
  history::OverrideAtCursor(context.source(), context.schemas(),
                            history::StartAt(context.source(), context.schemas(), position, known),
                            table_override);
  for (NamedCursor* named : passed) ReplaceAtCursor(context, table_override, *named);
  StoreCursors(context, named_cursors);
  PrintLine("The definition was replaced.");
  return kSuccess;
}

ExitCode ReplaceAtCursors(AdminContext& context, const history::TableOverride& table_override,
                          bool confirmed) {
  std::vector<NamedCursor> named_cursors = NamedCursorsOf(context.record());
  // The start never moves on. A stream from there repeats what is replaced at the others.
  if (named_cursors.size() > 1)
    std::erase_if(named_cursors, [](const NamedCursor& each) { return !each.client_id; });
  for (const NamedCursor& named : named_cursors) {
    if (const std::optional<std::string> place =
            history::FindDdlAfter(context.source(), named.cursor.position, table_override.table)) {
      Fail(ErrorKind::kRefused,
           "no stream lacks a definition of {}, and the DDL at {} lies ahead of a cursor; say with "
           "--at from which position the definition holds",
           table_override.table.ToString(), *place);
    }
  }
  PrintLine("No stream lacks a definition of this table.");
  DescribeReplacement(context, SchemaOf(context, context.NewestCursor()), table_override);
  for (const NamedCursor& named : named_cursors) {
    PrintLine(fmt::format("It is replaced for {} from {}", named.label,
                          named.cursor.position.ToString()));
  }
  PrintLine("If rows from before the table changed lie ahead of a cursor, use --at instead.");
  if (!confirmed) return AskForConfirmation();
  for (NamedCursor& named : named_cursors) ReplaceAtCursor(context, table_override, named);
  StoreCursors(context, named_cursors);
  PrintLine("The definition was replaced.");
  return kSuccess;
}

}  // namespace

ExitCode SetSchema(const SchemaArguments& arguments) {
  history::TableOverride table_override{ParseTableName(arguments.table)};
  AdminContext context(arguments.target);
  table_override.create = {.sql = ReadCreateTable(arguments.file),
                           .database = table_override.table.database,
                           .server_version = context.source().facts().version,
                           .server_charset = context.source().facts().charset};
  tsdb::Schema trial = SchemaOf(context, context.NewestCursor());
  trial.DefineTable(table_override.table, table_override.create);
  if (const auto table = trial.Find(table_override.table); !table->known()) {
    Fail(ErrorKind::kInvalid, "{} is not understood: {}", arguments.file.string(),
         table->unknown_reason);
  }

  history::RequireOwnName(table_override);
  if (!arguments.position.empty()) {
    return ReplaceAt(context, table_override, context.Locate(arguments.position),
                     arguments.confirmed);
  }

  std::vector<std::pair<NamedCursor, Position>> needs;
  const bool all_read = ForEach(NamedCursorsOf(context.record()), [&](const NamedCursor& named) {
    if (arguments.client_id && named.client_id != arguments.client_id) return;
    if (const std::optional<Position> need =
            history::FindNeed(context.source_settings(), context.schemas(), named.cursor,
                              OptionsFor(context, named), table_override.table)) {
      needs.emplace_back(named, *need);
    }
  });
  if (needs.empty() && arguments.client_id) {
    Fail(ErrorKind::kRefused, "client {} lacks no definition of this table", *arguments.client_id);
  }
  if (needs.empty())
    return all_read ? ReplaceAtCursors(context, table_override, arguments.confirmed) : kFailure;
  const auto& [first, place] = needs.front();
  const auto is_there = [&](const auto& need) {
    return need.second.ProvablyCovers(place) && place.ProvablyCovers(need.second);
  };
  if (!std::ranges::all_of(needs, is_there)) {
    for (const auto& [named, need] : needs) {
      PrintLine(fmt::format("{} lacks a definition at {}", named.label, need.ToString()));
    }
    PrintLine("Nothing was changed. Say with --client-id whose rows the file is for.");
    return kFailure;
  }
  Compare(context, SchemaOf(context, first.cursor), table_override);
  history::OverrideWhereNeeded(context.source_settings(), context.schemas(), first.cursor,
                               OptionsFor(context, first), table_override);
  StoreCursors(context, {});
  PrintLine("The definition fits the rows that lacked one, and holds from " + place.ToString());
  return kSuccess;
}

}  // namespace millrace::cli
