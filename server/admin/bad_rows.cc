#include "server/admin/bad_rows.h"

#include <set>

#include "server/history/stored_row.h"
#include "server/source/live_schema.h"

namespace millrace::admin {
namespace {

using coordinator::DestinationRecord;
using coordinator::OutputRecord;
using coordinator::StoredRow;

history::KeyCipher CipherOf(AdminContext& context) {
  return {context.schemas().store(), context.schemas().destination()};
}

ListedRow Listed(AdminContext& context, const StoredRow& row) {
  history::KeyCipher cipher = CipherOf(context);
  return {row.id(), history::FromStoredRow(row, cipher), row.time, row.retry != 0};
}

OutputRecord& StoredOutput(DestinationRecord& record, const std::string& name) {
  const auto found = record.outputs.find(name);
  if (found == record.outputs.end()) throw NotFound(fmt::format("no output {} has run yet", name));
  return found->second;
}

// A snapshot of a table that is not there ends at once, and its rows would leave the list unsent.
void RequireTables(AdminContext& context, const OutputRecord& output) {
  if (output.set_aside.empty()) return;
  const filter::TableFilter delivered = context.Options(output.client_id).tables;
  const std::vector<tsdb::TableName> present = source::ListTables(context.source());
  for (const StoredRow& row : output.set_aside) {
    const tsdb::TableName table{row.table.first, row.table.second};
    if (row.retry != 0 ||
        (std::ranges::count(present, table) > 0 && delivered.Allows(table.database, table.table)))
      continue;
    Fail(ErrorKind::kRefused,
         "the row {} cannot be sent, since {} has been renamed, dropped or filtered out; order a "
         "snapshot of a "
         "renamed table, and discard the row",
         row.id(), table.ToString());
  }
}

}  // namespace

BadRows ListBadRows(AdminContext& context, const std::string& output, bool is_blocked) {
  context.IdOfOutput(output);
  BadRows rows;
  const auto stored = context.record().outputs.find(output);
  if (stored == context.record().outputs.end()) return rows;
  if (is_blocked && stored->second.blocking)
    rows.blocking = Listed(context, *stored->second.blocking);
  for (const StoredRow& row : stored->second.set_aside)
    rows.set_aside.push_back(Listed(context, row));
  return rows;
}

ListedRow SetRowAside(AdminContext& context, const std::string& output, const std::string& id) {
  context.IdOfOutput(output);
  ListedRow listed;
  context.Edit([&](DestinationRecord& record) {
    OutputRecord& stored = StoredOutput(record, output);
    if (!stored.blocking || stored.blocking->id() != id)
      throw NotFound(fmt::format("output {} is not blocked by a row {}", output, id));
    if (record.IsFull(stored)) {
      Fail(ErrorKind::kRefused,
           "the list of rows that are set aside is full; retry or discard some first");
    }
    listed = Listed(context, *stored.blocking);
    stored.set_aside.push_back(*std::exchange(stored.blocking, std::nullopt));
    // A stream that has stopped inside a transaction goes on only after a restart.
    ConsumerIn(record, stored.client_id).edit = record.edits;
  });
  return listed;
}

ListedRow DiscardRow(AdminContext& context, const std::string& output, const std::string& id) {
  context.IdOfOutput(output);
  ListedRow listed;
  context.Edit([&](DestinationRecord& record) {
    std::vector<StoredRow>& rows = StoredOutput(record, output).set_aside;
    const auto found = std::ranges::find(rows, id, &StoredRow::id);
    if (found == rows.end())
      throw NotFound(fmt::format("output {} has no row {} set aside", output, id));
    if (found->retry != 0)
      Fail(ErrorKind::kRefused, "that row is being sent again; wait, or cancel the snapshot");
    listed = Listed(context, *found);
    rows.erase(found);
  });
  return listed;
}

// Each table gets a request, whose number must be that of no other edit.
size_t RetryRows(AdminContext& context, const std::string& output) {
  context.IdOfOutput(output);
  if (!context.record().outputs.contains(output)) return 0;
  RequireTables(context, context.record().outputs.at(output));
  history::KeyCipher cipher = CipherOf(context);
  size_t count = 0;
  context.Edit([&](DestinationRecord& record) {
    OutputRecord& stored = StoredOutput(record, output);
    std::map<QualifiedName, SnapshotRequest> requests;
    std::set<QualifiedName> whole_tables;
    count = 0;
    for (StoredRow& row : stored.set_aside) {
      if (row.retry != 0) continue;
      const auto [request, is_new] =
          requests.try_emplace(row.table, SnapshotRequest{.repaired = row.table});
      if (is_new) request->second.number = ++record.edits;
      const std::vector<std::string> keys = history::FromStoredRow(row, cipher).packed_keys;
      if (keys.empty()) whole_tables.insert(row.table);
      request->second.keys.insert(request->second.keys.end(), keys.begin(), keys.end());
      row.retry = request->second.number;
      ++count;
    }
    for (auto& [table, request] : requests) {
      const std::set<std::string> keys(request.keys.begin(), request.keys.end());
      request.keys.assign(keys.begin(), whole_tables.contains(table) ? keys.begin() : keys.end());
      request.expected_rows = request.keys.size();
      cipher.Encrypt(request);
      stored.retries.push_back(std::move(request));
    }
    std::ranges::sort(stored.retries, {}, &SnapshotRequest::number);
  });
  return count;
}

}  // namespace millrace::admin
