#include "server/destination/cursor_ledger.h"

#include <spdlog/spdlog.h>

namespace millrace::destination {

void CursorLedger::Open(Record record, bool stores_empty) {
  if (closed_) Fail(ErrorKind::kCancelled, "it is stopping");
  if ((stores_empty || record.IsWorthStoring()) && !store_->Save(record))
    Fail(ErrorKind::kUnavailable, "its cursors were edited just now");
  NoteStored(std::move(record));
}

CursorLedger::Record CursorLedger::Save(const Change& change) {
  if (closed_) Fail(ErrorKind::kCancelled, "destination:{} is stopping", name_);
  saved_revision_.reset();
  for (;; TakeEdits()) {
    const uint64_t revision = consumers_.Revision();
    Record next = WithPresentCursors();
    if (change) change(next);
    if (next.IsWorthStoring() && !store_->Save(next)) continue;
    NoteStored(next);
    saved_revision_ = revision;
    return next;
  }
}

bool CursorLedger::IsSaved() {
  return saved_revision_ == consumers_.Revision() &&
         (!stored()->IsWorthStoring() || store_->IsAsSaved());
}

std::shared_ptr<const CursorLedger::Record> CursorLedger::stored() const {
  const MutexLock lock(mutex_);
  return stored_;
}

CursorLedger::Record CursorLedger::WithPresentCursors() const {
  Record record = *stored();
  for (const auto& [id, running] : consumers_.All()) {
    coordinator::ConsumerRecord& consumer = record.consumers.at(id);
    consumer.cursor = running->buffer.cursor();
    const std::optional<SnapshotProgress>& progress = consumer.cursor->snapshot;
    if (consumer.snapshot && progress && progress->done &&
        progress->order == consumer.snapshot->number) {
      consumer.snapshot.reset();
    }
    const auto output = record.outputs.find(record.OutputOf(id));
    if (output == record.outputs.end()) continue;
    output->second.AdvanceRetries(consumer.snapshot, progress);
    // A reload shows in the cursor only once a part of it is acknowledged, so its row may be early.
    output->second.NoteCursor(*consumer.cursor,
                              consumer.snapshot ||
                                  *consumer.cursor == stored()->consumers.at(id).cursor ||
                                  (progress && progress->has_reloads()));
  }
  // The masks are read after the cursors, so that they include every rename before those.
  record.masks = masks_.lineage();
  return record;
}

void CursorLedger::NoteStored(Record record) {
  masks_.Adopt(record.masks);
  for (const auto& [id, running] : consumers_.All())
    running->snapshot_requests.SetOrder(record.consumers.at(id).snapshot);
  const MutexLock lock(mutex_);
  stored_ = std::make_shared<Record>(std::move(record));
}

void CursorLedger::TakeEdits() {
  const std::shared_ptr<const Record> before = stored();
  Record edited = store_->Load().value_or(*before);
  for (const auto& [id, consumer] : before->consumers) {
    const auto found = edited.consumers.find(id);
    if (found != edited.consumers.end() && found->second.edit == consumer.edit) {
      found->second.damage.clear();  // We know this cursor, and the next save writes over it.
      continue;
    }
    spdlog::info("[{}] {} was {} by an operator", name_, before->LabelOf(id),
                 found == edited.consumers.end() ? "removed" : "given another cursor");
    consumers_.Remove(id);
  }
  edited.RequireIntact();
  // If the command had to create the record, it did so without these.
  edited.settings = before->settings;
  edited.installation = before->installation;
  edited.revision = before->revision;
  NoteStored(edited);
  for (const auto& [id, consumer] : edited.consumers) {
    if (const std::shared_ptr<stream::Consumer> running = consumers_.Find(id)) {
      running->RetryNow();
    } else if (consumer.cursor) {
      consumers_.Start(id, consumer, edited.HasClient(id));
    }
  }
  on_edits_();
}

}  // namespace millrace::destination
