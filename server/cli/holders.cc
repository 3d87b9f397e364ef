#include "server/cli/holders.h"

#include "base/error.h"

namespace millrace::cli {

std::vector<Holder> HoldersOf(const coordinator::DestinationRecord& record) {
  std::vector<Holder> holders;
  if (record.start && !record.HasCursor(coordinator::kCanalClientId)) {
    holders.push_back({"the start", std::nullopt, *record.start});
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor && !consumer.cursor->foreign()) {
      holders.push_back({fmt::format("client {}", id), id, *consumer.cursor});
    }
  }
  return holders;
}

// One edit each, since all together may be more than ZooKeeper takes in a write.
void StoreCursors(Workspace& workspace, const std::vector<Holder>& changed) {
  for (const Holder& holder : changed) {
    workspace.EditCursor(holder.client_id, [&holder](coordinator::DestinationRecord& record) {
      if (!holder.client_id) {
        record.start = holder.cursor;
        return;
      }
      coordinator::ConsumerRecord& consumer = record.consumers.at(*holder.client_id);
      consumer.cursor = holder.cursor;
      consumer.edit = record.edits;
    });
  }
  if (changed.empty()) workspace.Edit([](coordinator::DestinationRecord&) {});
}

bool ForEach(const std::vector<Holder>& holders, const std::function<void(const Holder&)>& action) {
  bool all_done = true;
  for (const Holder& holder : holders) {
    try {
      action(holder);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      PrintLine(fmt::format("{}: {}", holder.label, error.what()));
      all_done = false;
    }
  }
  return all_done;
}

}  // namespace millrace::cli
