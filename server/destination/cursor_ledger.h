#pragma once

#include "coordinator/cursor_store.h"
#include "server/binlog/masks.h"
#include "server/destination/consumer_set.h"

namespace millrace::destination {

// CursorLedger owns a destination's stored record: it saves the consumers' cursors, and applies
// the edits that operators make in the store. The Destination owns it. Any thread may call
// stored(); the rest is for the control executor, and throws what the cursor store throws.
class CursorLedger {
 public:
  using Record = coordinator::DestinationRecord;
  using Change = std::function<void(Record&)>;

  // `consumers` and `masks` must outlive it. `on_edits` is called after it has taken edits in.
  CursorLedger(std::string name, std::unique_ptr<coordinator::CursorStore> store,
               ConsumerSet& consumers, binlog::Masks& masks, std::function<void()> on_edits)
      : name_(std::move(name)),
        store_(std::move(store)),
        consumers_(consumers),
        masks_(masks),
        on_edits_(std::move(on_edits)) {}

  // A run begins by reading the record, changing it, and opening the ledger with it. Open stores a
  // record without cursors only if told to, and throws kUnavailable if an edit came in between.
  std::optional<Record> Read() { return store_->Load(); }
  void Open(Record record, bool stores_empty);

  // Stores the present cursors together with `change`, and returns the record. If an operator has
  // edited the store, this first restarts or removes the consumers concerned, and calls `change`
  // again. If it throws, the change is not made.
  Record Save(const Change& change = {});
  bool IsSaved();  // Whether Save has nothing to do. It asks no server, and is false in doubt.

  // Save throws kCancelled from now on, since a successor may own the record.
  void Close() { closed_ = true; }

  std::shared_ptr<const Record> stored() const;  // As last saved.

 private:
  Record WithPresentCursors() const;
  void NoteStored(Record record);
  void TakeEdits();

  const std::string name_;
  const std::unique_ptr<coordinator::CursorStore> store_;
  ConsumerSet& consumers_;
  binlog::Masks& masks_;
  const std::function<void()> on_edits_;
  std::optional<uint64_t> saved_revision_;
  bool closed_ = false;

  mutable Mutex mutex_;
  std::shared_ptr<const Record> stored_ GUARDED_BY(mutex_) = std::make_shared<Record>();
};

}  // namespace millrace::destination
