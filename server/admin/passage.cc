#include "server/admin/passage.h"

#include "base/text.h"
#include "server/admin/listing.h"
#include "server/admin/waiting.h"
#include "server/destination/output_cursors.h"
#include "server/output/output.h"

namespace millrace::admin {
namespace {

Position PositionToPass(AdminContext& context, const std::string& text) {
  if (text == "now") return context.Locate(text);
  const config::StartSettings place = ParsePlace(std::string(Trim(text)));
  if (place.gtids) return {.gtids = place.gtids};
  if (place.offset) return {.file = place.file, .offset = *place.offset};
  if (*place.timestamp_ms / 1000 > std::time(nullptr))
    Fail(ErrorKind::kInvalid, "that time has not come yet");
  return context.Locate(text);
}

std::string WhyNotCovered(const Position& cursor, const Position& position) {
  if (position.gtids && cursor.gtids) {
    const GtidSet missing = position.gtids->Minus(*cursor.gtids);
    return missing.empty() ? "" : "it lacks " + Position{.gtids = missing}.Brief();
  }
  if (position.file.empty()) return "its cursor has no GTIDs; give FILE:OFFSET";
  if (BinlogBaseName(cursor.file) != BinlogBaseName(position.file) ||
      (!position.server_uuid.empty() && position.server_uuid != cursor.server_uuid)) {
    return "its cursor is in the binlog of another server";
  }
  return IsBefore(cursor.file, cursor.offset, position.file, position.offset)
             ? "its cursor is before that"
             : "";
}

// Empty unless the consumer is blocked, and by `cause` if that is given.
std::string WhyBlocked(Stores& stores, const std::string& destination, int16_t client_id,
                       std::optional<Cause> cause) {
  const nlohmann::json status = StatusOfDestination(stores, destination);
  for (const nlohmann::json& consumer : status.at("consumers")) {
    if (consumer.at("clientId") == client_id &&
        (cause ? consumer.at("cause") == NameOf(*cause)
               : consumer.at("state") == NameOf(coordinator::ConsumerState::kBlocked)))
      return "it is blocked: " + consumer.at("reason").get<std::string>();
  }
  return "";
}

// The tables that a wider filter adds are loaded only once the consumer reads by that filter.
bool ReadsByItsFilter(const AdminContext& context, int16_t client_id) {
  const coordinator::ConsumerRecord& consumer = context.record().consumers.at(client_id);
  const config::OutputSettings* output = context.FindOutput(client_id);
  if (output != nullptr && output::SubscriptionOf(*output).filter != consumer.filter) return false;
  const std::optional<SnapshotProgress>& progress = consumer.cursor->snapshot;
  const filter::FilterSettings& rules = context.settings().filter;
  return !progress || !progress->filter ||
         *progress->filter == FilterText{rules.tables, rules.black_tables, consumer.filter};
}

}  // namespace

Passage PassageOf(const coordinator::DestinationRecord& record, int16_t client_id,
                  const Position& position) {
  using enum coordinator::SnapshotState;
  if (!record.HasCursor(client_id)) return {position, std::nullopt, "it has no cursor yet"};
  const coordinator::ConsumerRecord& consumer = record.consumers.at(client_id);
  Passage passage{position, consumer.cursor->acknowledged.value_or(consumer.cursor->position)};
  const auto snapshot = coordinator::SnapshotSummary::Of(consumer);
  const auto output = record.outputs.find(record.OutputOf(client_id));
  if (snapshot && snapshot->state != kDone && snapshot->state != kCancelled) {
    passage.obstacle = "its snapshot is not complete; " + snapshot->ToString();
  } else if (snapshot && snapshot->state == kCancelled &&
             consumer.cursor->snapshot->order == SnapshotRequest::kInitial) {
    passage.obstacle = "its initial snapshot was cancelled; order another";
  } else if (output != record.outputs.end() && !output->second.set_aside.empty()) {
    passage.obstacle =
        fmt::format("it lacks {} set aside", Counted(output->second.set_aside.size(), "row"));
  } else {
    passage.obstacle = WhyNotCovered(*passage.cursor, position);
  }
  return passage;
}

Passage AwaitPassage(AdminContext& context, int16_t client_id, const std::string& position,
                     std::chrono::seconds patience, Stores* stores, const std::stop_token& stop) {
  const Position target = PositionToPass(context, position);
  Passage passage;
  const auto has_passed = [&] {
    context.Reread();
    passage = PassageOf(context.record(), client_id, target);
    if (passage.obstacle.empty() && !ReadsByItsFilter(context, client_id))
      passage.obstacle = "it has not read by its new filter yet";
    if (const config::OutputSettings* output = context.FindOutput(client_id);
        passage.obstacle.empty() && output != nullptr &&
        destination::MapChangeOf(*output, context.record()))
      passage.obstacle = "it has not taken in its new map yet";
    // A target that is not the one which the cursor was made on shows only in the status.
    if (passage.obstacle.empty() && stores != nullptr)
      passage.obstacle = WhyBlocked(*stores, context.settings().name, client_id, Cause::kTarget);
    return passage.obstacle.empty();
  };
  if (WaitUntil(patience, has_passed, stop) || stores == nullptr) return passage;
  const std::string block = WhyBlocked(*stores, context.settings().name, client_id, std::nullopt);
  if (!block.empty() && block != passage.obstacle) passage.obstacle += "; " + block;
  return passage;
}

}  // namespace millrace::admin
