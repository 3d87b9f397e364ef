#include "server/admin/snapshots.h"

#include <algorithm>

#include "base/text.h"
#include "server/destination/checked_settings.h"
#include "server/destination/takeover.h"
#include "server/history/key_cipher.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::admin {
namespace {

// A server reads a request by the definition that it runs. If that is not ours, it may never send
// the rows that were asked for.
void RequireInForce(const config::DestinationSettings& settings,
                    const coordinator::DestinationRecord& record) {
  const std::vector<std::string> keys = destination::KeysNotYetRun(settings, record);
  if (keys.empty()) return;
  Fail(ErrorKind::kRefused,
       "the server has not taken in this {} yet; wait for its reload, or start or restart it, and "
       "order the snapshot again",
       Join(keys, ", "));
}

}  // namespace

std::map<int16_t, std::optional<coordinator::SnapshotSummary>> ListSnapshots(
    const AdminContext& context, std::optional<int16_t> client_id) {
  if (client_id) ConsumerIn(context.record(), *client_id);
  std::map<int16_t, std::optional<coordinator::SnapshotSummary>> snapshots;
  for (const auto& [id, consumer] : context.record().consumers) {
    if (client_id.value_or(id) == id) snapshots[id] = coordinator::SnapshotSummary::Of(consumer);
  }
  return snapshots;
}

SnapshotSize StartSnapshot(AdminContext& context, int16_t client_id,
                           const SnapshotOptions& options) {
  const filter::TablePatterns patterns(options.tables);
  if (patterns.empty())
    Fail(ErrorKind::kInvalid, "--tables is required, or one of status, pause, resume and cancel");
  snapshot::CheckCondition(options.where);
  RequireInForce(context.settings(), context.record());
  const filter::TableFilter delivered = context.Options(client_id).tables;
  filter::TableFilter by_files = destination::OptionsOf(context.files()).tables;
  by_files.subscription = delivered.subscription;
  mysql::RowSession session(context.source().settings(), {});
  const snapshot::Survey survey = snapshot::Survey::Of(session, [&](const tsdb::TableName& name) {
    if (!patterns.Matches(name.database, name.table)) return false;
    if (delivered.Allows(name.database, name.table)) return true;
    if (!by_files.Allows(name.database, name.table)) return false;
    Fail(ErrorKind::kRefused,
         "the filter of these files has {}, and the cluster's does not; see `millrace definition "
         "show`",
         name.ToString());
  });
  const size_t tables = survey.tables.size() + survey.sequences.size();
  if (tables == 0)
    Fail(ErrorKind::kRefused, "the list of tables matches no table that {} gets",
         context.LabelOf(client_id));
  if (!options.where.empty()) {
    for (const tsdb::TableName& name : survey.tables)
      snapshot::CheckCondition(session, name, options.where);
  }
  const config::OutputSettings* output = context.FindOutput(client_id);
  RequestSnapshot(
      context, client_id,
      {.tables = options.tables,
       .where = options.where,
       .expected_rows = options.where.empty() ? survey.rows : 0,
       .rate = options.rate.value_or(output != nullptr ? output->snapshot_rate
                                                       : context.settings().snapshot_rate)});
  return {tables, survey.rows};
}

uint64_t RequestSnapshot(AdminContext& context, int16_t client_id, SnapshotRequest request) {
  std::ranges::sort(request.keys);
  if (history::HasReadableValues(request, std::nullopt)) {
    history::KeyCipher(context.schemas().store(), context.schemas().destination()).Encrypt(request);
  }
  context.Edit([&](coordinator::DestinationRecord& record) {
    coordinator::ConsumerRecord& consumer = ConsumerIn(record, client_id);
    if (consumer.snapshot)
      Fail(ErrorKind::kRefused, "{} has a snapshot under way; wait for it, or cancel it",
           record.LabelOf(client_id));
    RequireInForce(context.settings(), record);
    request.number = record.edits;
    consumer.snapshot = request;
    // Restart the stream of an exact consumer. If `apply` has stopped at a missing row, it
    // tolerates that change when it arrives again during a snapshot.
    if (consumer.exact) consumer.edit = record.edits;
  });
  return request.number;
}

void ControlSnapshot(AdminContext& context, int16_t client_id, SnapshotAction action,
                     std::optional<uint32_t> rate) {
  context.Edit([&](coordinator::DestinationRecord& record) {
    std::optional<SnapshotRequest>& request = ConsumerIn(record, client_id).snapshot;
    if (!request)
      Fail(ErrorKind::kRefused, "{} has no snapshot under way", record.LabelOf(client_id));
    request->paused = action == SnapshotAction::kPause;
    request->rate = rate.value_or(request->rate);
    if (action == SnapshotAction::kCancel) request.reset();
  });
}

}  // namespace millrace::admin
