#include <algorithm>
#include <array>

#include "base/text.h"
#include "server/cli/admin_context.h"
#include "server/destination/destination.h"
#include "server/destination/takeover.h"
#include "server/history/key_cipher.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::cli {
namespace {

constexpr std::array<std::string_view, 4> kSnapshotActions = {"status", "pause", "resume",
                                                              "cancel"};

void ShowSnapshots(const AdminContext& context, std::optional<int16_t> only) {
  if (only) ConsumerIn(context.record(), *only);
  if (context.record().consumers.empty()) PrintLine("There is no consumer yet.");
  for (const auto& [id, consumer] : context.record().consumers) {
    const auto load = coordinator::SnapshotSummary::Of(consumer);
    if (only.value_or(id) == id)
      PrintLine(fmt::format("client {}: {}", id, load ? load->ToString() : "no snapshot"));
  }
}

// A server takes an order by the definition that it runs, and may never send the rows of another.
void RequireInForce(const config::DestinationSettings& settings,
                    const coordinator::DestinationRecord& record) {
  const std::vector<std::string> keys = destination::KeysNotYetRun(settings, record);
  if (keys.empty()) return;
  Fail(ErrorKind::kRefused,
       "the server has not taken in this {} yet; wait for its reload, or start or restart it, and "
       "order the snapshot again",
       Join(keys, ", "));
}

void StartSnapshot(AdminContext& context, int16_t client_id, const SnapshotArguments& arguments) {
  const filter::TablePatterns patterns(arguments.tables);
  if (patterns.empty())
    Fail(ErrorKind::kInvalid, "--tables is required, or one of status, pause, resume and cancel");
  snapshot::CheckCondition(arguments.where);
  RequireInForce(context.settings(), context.record());
  filter::TableFilter delivered = destination::OptionsOf(context.settings()).tables;
  delivered.subscription = filter::TablePatterns(ConsumerIn(context.record(), client_id).filter);
  filter::TableFilter by_files = destination::OptionsOf(context.files()).tables;
  by_files.subscription = delivered.subscription;
  mysql::RowSession session(context.source_settings(), {});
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
    Fail(ErrorKind::kRefused, "--tables matches no table that client {} gets", client_id);
  if (!arguments.where.empty()) {
    for (const tsdb::TableName& name : survey.tables)
      snapshot::CheckCondition(session, name, arguments.where);
  }
  PlaceOrder(context, client_id,
             {.tables = arguments.tables,
              .where = arguments.where,
              .expected_rows = arguments.where.empty() ? survey.rows : 0,
              .rate = arguments.rate.value_or(context.settings().snapshot_rate)});
  PrintLine(fmt::format("Client {} gets a snapshot of {}, with about {}.", client_id,
                        Counted(tables, "table"), Counted(survey.rows, "row")));
}

}  // namespace

uint64_t PlaceOrder(AdminContext& context, int16_t client_id, SnapshotRequest order) {
  std::ranges::sort(order.keys);
  if (history::HasReadableValues(order, std::nullopt)) {
    history::KeyCipher(context.schemas().store(), context.schemas().destination()).Encrypt(order);
  }
  context.Edit([&](coordinator::DestinationRecord& record) {
    coordinator::ConsumerRecord& consumer = ConsumerIn(record, client_id);
    if (consumer.snapshot)
      Fail(ErrorKind::kRefused, "client {} has a snapshot under way; wait for it, or cancel it",
           client_id);
    RequireInForce(context.settings(), record);
    order.number = record.edits;
    consumer.snapshot = order;
    // A copy that has stopped at a missing row bears it if that change comes again within a load.
    if (consumer.exact) consumer.edit = record.edits;
  });
  return order.number;
}

ExitCode Snapshot(const SnapshotArguments& arguments) {
  std::vector<std::string> words = arguments.words;
  const auto is_action = [](const std::string& word) {
    return std::ranges::count(kSnapshotActions, word) > 0;
  };
  if (words.size() == 2 && !is_action(words[1])) std::swap(words[0], words[1]);
  const bool has_action = arguments.tables.empty() && !words.empty() && is_action(words.back());
  if (words.size() > (has_action ? 2 : 1))
    Fail(ErrorKind::kInvalid,
         "name a destination, and either --tables or one of status, pause, resume and cancel");
  const std::string action = has_action ? words.back() : "";
  AdminContext context(
      {arguments.conf, words.size() > (has_action ? 1 : 0) ? words[0] : arguments.destination});
  if (action == "status") {
    ShowSnapshots(context, arguments.client_id);
    return kSuccess;
  }
  const int16_t client_id = context.Client(arguments.client_id);
  if (action.empty()) {
    StartSnapshot(context, client_id, arguments);
    return kSuccess;
  }
  context.Edit([&](coordinator::DestinationRecord& record) {
    std::optional<SnapshotRequest>& order = ConsumerIn(record, client_id).snapshot;
    if (!order) Fail(ErrorKind::kRefused, "client {} has no snapshot under way", client_id);
    order->paused = action == "pause";
    order->rate = arguments.rate.value_or(order->rate);
    if (action == "cancel") order.reset();
  });
  PrintLine(fmt::format("The snapshot of client {} {}.", client_id,
                        action == "pause"    ? "is paused"
                        : action == "resume" ? "goes on"
                                             : "is cancelled"));
  return kSuccess;
}

}  // namespace millrace::cli
