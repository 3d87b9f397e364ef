#include "server/cli/holders.h"

#include "proto/error.h"

namespace millrace::cli {

std::vector<Holder> HoldersOf(const coordinator::DestinationRecord& record) {
  std::vector<Holder> holders;
  if (record.start && !record.consumers.contains(coordinator::kCanalClientId)) {
    holders.push_back({"the start", std::nullopt, *record.start});
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor && !consumer.cursor->foreign()) {
      holders.push_back({fmt::format("client {}", id), id, *consumer.cursor});
    }
  }
  return holders;
}

void StoreCursors(Workspace& workspace, const std::vector<Holder>& changed) {
  workspace.Edit([&changed](coordinator::DestinationRecord& record) {
    for (const Holder& holder : changed) {
      if (!holder.client_id) {
        record.start = holder.cursor;
      } else if (const auto found = record.consumers.find(*holder.client_id);
                 found != record.consumers.end()) {
        found->second.cursor = holder.cursor;
        found->second.edit = record.edits;
      }
    }
  });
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
