#include "server/admin/passage.h"

#include "base/text.h"
#include "server/admin/waiting.h"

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
  } else if (output != record.outputs.end() && !output->second.set_aside.empty()) {
    passage.obstacle =
        fmt::format("it lacks {} set aside", Counted(output->second.set_aside.size(), "row"));
  } else {
    passage.obstacle = WhyNotCovered(*passage.cursor, position);
  }
  return passage;
}

Passage AwaitPassage(AdminContext& context, int16_t client_id, const std::string& position,
                     std::chrono::seconds patience, const std::stop_token& stop) {
  const Position target = PositionToPass(context, position);
  Passage passage;
  const auto has_passed = [&] {
    context.Reread();
    passage = PassageOf(context.record(), client_id, target);
    return passage.obstacle.empty();
  };
  WaitUntil(patience, has_passed, stop);
  return passage;
}

}  // namespace millrace::admin
