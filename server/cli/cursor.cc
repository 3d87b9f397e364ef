#include "base/error.h"
#include "base/text.h"
#include "server/cli/admin_context.h"
#include "server/destination/destination.h"
#include "server/failover/waiver.h"
#include "server/history/start.h"
#include "server/source/locate.h"

namespace millrace::cli {
namespace {

using coordinator::DestinationRecord;

constexpr size_t kMostTablesNamed = 10;
constexpr std::string_view kIncompleteNote =
    "Cursors were lost, so consumers that have none are refused. Set theirs, and then run "
    "`millrace "
    "cursor admit`.";

// Where the consumer would go on now; nothing if that is the present, or is not known.
std::optional<Cursor> CursorOf(const DestinationRecord& record, int16_t client_id) {
  const auto found = record.consumers.find(client_id);
  if (found != record.consumers.end() && (found->second.cursor || !found->second.damage.empty())) {
    return found->second.cursor;
  }
  return !record.incomplete && record.BeginsAtStart(client_id) ? record.start : std::nullopt;
}

void PrintCursor(const Cursor& cursor) {
  PrintLine("  position  " + cursor.acknowledged.value_or(cursor.position).ToString());
  if (cursor.position.timestamp != 0) {
    PrintLine("  time      " + FormatTime(cursor.position.timestamp));
  }
  if (cursor.acknowledged) PrintLine("  open XA   since " + cursor.position.ToString());
  PrintLine("  schema    " +
            (cursor.foreign() ? "none yet; Canal left this cursor" : cursor.schema_version));
}

// Says what a move does. True if it may skip changes.
bool DescribeMove(const Position& from, const Position& to) {
  if (from.gtids && to.gtids) {
    const GtidSet replayed = from.gtids->Minus(*to.gtids);
    const GtidSet skipped = to.gtids->Minus(*from.gtids);
    PrintLine("Replays: " + (replayed.empty() ? "nothing" : replayed.ToString()));
    PrintLine("Skips:   " + (skipped.empty() ? "nothing" : skipped.ToString()));
    return !skipped.empty();
  }
  if (from.ProvablyCovers(to)) {
    PrintLine("Replays all between the two, and skips nothing.");
    return false;
  }
  PrintLine(to.ProvablyCovers(from) ? "Skips all between the two."
                                    : "The two cannot be compared, so this may skip changes.");
  return true;
}

void NameUnknownTables(AdminContext& context, const Cursor& cursor) {
  const filter::TableFilter tables = destination::OptionsOf(context.settings()).tables;
  size_t count = 0;
  for (const auto& table : context.schemas().Open(cursor.schema_version).schema().Tables()) {
    if (table->known() || !tables.Allows(table->name.database, table->name.table)) continue;
    if (++count > kMostTablesNamed) return PrintLine("More tables are not known there.");
    PrintLine(fmt::format("{} is not known there ({}); rows of it may stop the stream.",
                          table->name.ToString(), table->unknown_reason));
  }
}

// The change to the record that keeps renamed columns masked for a cursor that jumps to `to`.
std::function<void(DestinationRecord&)> MasksAt(AdminContext& context, const Position& to) {
  const std::shared_ptr<binlog::Masks> masks = destination::OptionsOf(context.settings()).masks;
  masks->Adopt(context.record().masks);
  try {
    history::FollowMasks(context.source(), context.record().NewestCursor(), to, *masks);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    PrintLine(
        "The skipped binlog cannot be read, so masks do not follow its renames; run `millrace "
        "check`.");
  }
  return [masks](DestinationRecord& record) {
    masks->Adopt(record.masks);
    record.masks = masks->heirs();
  };
}

void KeepPrevious(DestinationRecord& record, int16_t client_id) {
  if (const std::optional<Cursor> old = CursorOf(record, client_id)) {
    record.previous[client_id] = old->position;
  }
}

Position TargetOf(const CursorArguments& arguments, AdminContext& context, int16_t client_id) {
  if (arguments.position != "previous") return context.Locate(arguments.position);
  const auto found = context.record().previous.find(client_id);
  if (found == context.record().previous.end()) {
    Fail(ErrorKind::kInvalid, "the cursor of client {} was never set or removed", client_id);
  }
  const Position& position = found->second;
  const bool of_canal = position.server_uuid.empty() && !position.file.empty();
  return of_canal ? source::LocateForeign(context.source(), position) : position;
}

}  // namespace

ExitCode ShowCursors(const CursorArguments& arguments) {
  const AdminContext context(arguments.target);
  const DestinationRecord& record = context.record();
  if (!record.start && record.consumers.empty()) PrintLine("The destination has not started yet.");
  if (record.start && !arguments.client_id) {
    PrintLine("start");
    PrintCursor(*record.start);
  }
  if (arguments.client_id && !record.consumers.contains(*arguments.client_id)) {
    Fail(ErrorKind::kRefused, "client {} has no cursor", *arguments.client_id);
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (arguments.client_id.value_or(id) != id) continue;
    PrintLine(fmt::format("client {}{}", id, consumer.subscribed ? "" : ", not subscribed"));
    if (!consumer.filter.empty()) PrintLine("  filter    " + consumer.filter);
    if (consumer.cursor) PrintCursor(*consumer.cursor);
    if (!consumer.damage.empty()) PrintLine("  damaged   " + consumer.damage);
  }
  for (const auto& [id, position] : record.previous) {
    if (arguments.client_id.value_or(id) != id) continue;
    PrintLine(fmt::format("previous of client {}: {}", id, position.ToString()));
  }
  if (!record.accepted.empty()) PrintLine("accepted: " + record.accepted.ToString());
  if (!record.installation.empty() && context.settings().history.shared) {
    PrintLine("installation: " + record.installation);
  }
  if (record.incomplete) PrintLine(kIncompleteNote);
  return kSuccess;
}

ExitCode SetCursor(const CursorArguments& arguments) {
  AdminContext context(arguments.target);
  const int16_t client_id = context.Client(arguments.client_id);
  const Position target = TargetOf(arguments, context, client_id);
  context.source().Check({target});
  const std::optional<Cursor> old = CursorOf(context.record(), client_id);
  const bool to_present = arguments.position == "now";
  PrintLine(fmt::format("Client {} of {}", client_id, context.settings().name));
  if (old) {
    const Position& from = old->acknowledged ? *old->acknowledged : old->position;
    PrintLine("From:    " + from.ToString());
    PrintLine("To:      " + target.ToString());
    // The present moves on while its definitions are read.
    if ((DescribeMove(from, target) || to_present) && !arguments.confirmed) {
      return AskForConfirmation();
    }
  } else if (context.record().consumers.contains(client_id) && !arguments.confirmed) {
    PrintLine("Where it stood is not known, so this may skip changes.");
    return AskForConfirmation();
  }

  context.HoldOffPruning();
  const Cursor cursor = to_present ? history::StartAtPresent(context.source(), context.schemas())
                                   : history::StartAt(context.source(), context.schemas(), target,
                                                      context.record().LiveCursors());
  NameUnknownTables(context, cursor);
  const auto keep_masked = MasksAt(context, cursor.position);
  context.EditCursor(client_id, [&](DestinationRecord& record) {
    keep_masked(record);
    KeepPrevious(record, client_id);
    auto& consumer = record.consumers.try_emplace(client_id, "", false).first->second;
    const std::optional<SnapshotProgress> progress =
        consumer.cursor ? consumer.cursor->snapshot : std::nullopt;
    consumer.cursor = cursor;
    consumer.cursor->snapshot = progress;
    consumer.damage.clear();
    consumer.edit = record.edits;
  });
  PrintLine("The cursor is now " + cursor.position.ToString());
  if (context.record().incomplete) PrintLine(kIncompleteNote);
  return kSuccess;
}

ExitCode RemoveCursor(const CursorArguments& arguments) {
  AdminContext context(arguments.target);
  const int16_t client_id = context.Client(arguments.client_id);
  const auto found = context.record().consumers.find(client_id);
  if (found == context.record().consumers.end()) {
    Fail(ErrorKind::kRefused, "client {} has no cursor", client_id);
  }
  PrintLine(fmt::format("Client {} of {}", client_id, context.settings().name));
  if (found->second.cursor) PrintCursor(*found->second.cursor);
  PrintLine("If it subscribes again, it skips all from there to the present.");
  if (!arguments.confirmed) return AskForConfirmation();

  // The old start has long been consumed, and may have been pruned.
  std::optional<Cursor> start;
  if (client_id == coordinator::kCanalClientId || context.record().consumers.size() == 1) {
    start = history::StartAtPresent(context.source(), context.schemas());
  }
  const auto keep_masked = start ? MasksAt(context, start->position) : nullptr;
  context.EditCursor(client_id, [&](DestinationRecord& record) {
    if (keep_masked) keep_masked(record);
    KeepPrevious(record, client_id);
    record.consumers.erase(client_id);
    if (start) record.start = start;
  });
  PrintLine("The cursor was removed.");
  return kSuccess;
}

ExitCode AdmitConsumers(const CursorArguments& arguments) {
  AdminContext context(arguments.target);
  const DestinationRecord& record = context.record();
  if (!record.incomplete && record.IsWorthStoring()) {
    PrintLine("Consumers without a cursor are admitted already.");
    return kSuccess;
  }
  PrintLine(fmt::format(
      "{} has the cursors of {}. Any other consumer will start as a new one, and skip what it has "
      "not had.",
      context.settings().name, Counted(record.consumers.size(), "consumer")));
  if (!arguments.confirmed) return AskForConfirmation();
  context.Edit([](DestinationRecord& stored) { stored.incomplete = false; });
  PrintLine("Consumers without a cursor are admitted.");
  return kSuccess;
}

ExitCode AcceptGtids(const CursorArguments& arguments) {
  const GtidSet waived = GtidSet::Parse(arguments.gtids);
  if (waived.empty()) Fail(ErrorKind::kInvalid, "--gtids names no transaction");
  AdminContext context(arguments.target);
  context.record().RequireIntact();
  context.HoldOffPruning();
  source::Source& source = context.source();
  source.Refresh();
  DestinationRecord next = context.record();
  std::vector<std::string> obstacles;
  // Tells whether the cursor has changed. It stays as it is unless the source can then serve it.
  const auto waive = [&](const std::string& label, Cursor& cursor) {
    try {
      Cursor changed = failover::Waive(cursor, source.facts(), waived);
      source.Check(changed);
      if (changed.position != cursor.position && !cursor.foreign()) {
        changed.schema_version = history::StartAt(source, context.schemas(), changed.position,
                                                  context.record().LiveCursors())
                                     .schema_version;
      }
      PrintLine(fmt::format("{} goes on at {}", label, changed.position.ToString()));
      return std::exchange(cursor, changed) != changed;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      obstacles.push_back(fmt::format("{} is still blocked: {}", label, error.what()));
      return false;
    }
  };
  std::set<int16_t> changed;
  for (auto& [id, consumer] : next.consumers) {
    if (consumer.cursor && waive(fmt::format("Client {}", id), *consumer.cursor)) {
      changed.insert(id);
    }
  }
  const bool start_changed =
      next.start && !next.HasCursor(coordinator::kCanalClientId) && waive("The start", *next.start);
  for (const std::string& obstacle : obstacles) PrintLine(obstacle);
  if (obstacles.size() == next.LiveCursors().size()) {
    PrintLine("Nothing was changed.");
    return kFailure;
  }
  // One edit each, since all together may be more than ZooKeeper takes in a write.
  for (const auto& [id, consumer] : next.consumers) {
    if (!consumer.cursor) continue;
    context.EditCursor(id, [&](DestinationRecord& record) {
      if (changed.contains(id)) {
        KeepPrevious(record, id);
        record.consumers.at(id).cursor = consumer.cursor;
      }
      // A buffer may hold lost transactions that its cursor does not name yet.
      record.consumers.at(id).edit = record.edits;
    });
  }
  context.EditCursor(std::nullopt, [&](DestinationRecord& record) {
    record.accepted.Add(waived);
    if (start_changed) record.start = next.start;
  });
  PrintLine("Accepted " + waived.ToString());
  return obstacles.empty() ? kSuccess : kFailure;
}

}  // namespace millrace::cli
