#include "server/admin/named_cursor.h"

namespace millrace::admin {

std::vector<NamedCursor> NamedCursorsOf(const coordinator::DestinationRecord& record) {
  std::vector<NamedCursor> named_cursors;
  if (record.start && !record.HasCursor(coordinator::kCanalClientId)) {
    named_cursors.push_back({"the start", std::nullopt, *record.start});
  }
  for (const auto& [id, consumer] : record.consumers) {
    if (consumer.cursor && !consumer.cursor->foreign()) {
      named_cursors.push_back({record.LabelOf(id), id, *consumer.cursor});
    }
  }
  return named_cursors;
}

// Each cursor gets its own edit, since all together may be too large for one ZooKeeper write.
void StoreCursors(AdminContext& context, const std::vector<NamedCursor>& changed) {
  for (const NamedCursor& named : changed) {
    context.EditCursor(named.client_id, [&named](coordinator::DestinationRecord& record) {
      if (!named.client_id) {
        record.start = named.cursor;
        return;
      }
      coordinator::ConsumerRecord& consumer = record.consumers.at(*named.client_id);
      consumer.cursor = named.cursor;
      consumer.edit = record.edits;
    });
  }
  if (changed.empty()) context.Edit([](coordinator::DestinationRecord&) {});
}

bool ForEachCursor(const AdminContext& context,
                   const std::function<void(const NamedCursor&)>& action) {
  bool all_done = true;
  for (const NamedCursor& named : NamedCursorsOf(context.record())) {
    try {
      action(named);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      context.Note(fmt::format("{}: {}", named.label, error.what()));
      all_done = false;
    }
  }
  return all_done;
}

}  // namespace millrace::admin
