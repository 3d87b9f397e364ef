// What a Loader does for a copy about cascades that the binlog lacks.

#include <spdlog/spdlog.h>

#include "server/snapshot/snapshotter.h"

namespace millrace::snapshot {

// False if the consumer does not get the table.
bool Snapshotter::FollowCascades(const binlog::EventPlace& place,
                                 const binlog::PreparedTable& table, const rows::RowReader& rows) {
  const bool was_idle = !queue_;
  CascadeWatch::Verdict verdict = cascades_->Judge(rows, was_idle ? nullptr : &*queue_);
  if (verdict.reaches_under_way && whole_) whole_->Spoil();
  if (verdict.reaches_under_way && reader_) {
    if (!check_) check_.emplace(setup_.source, stop_, reader_->table(), prepared_->layout, window_);
    if (!check_->NoteCascade(verdict.can_return))
      verdict.owed.at_once.push_back(prepared_->layout.name());
  }
  Owe(verdict.owed);
  if (was_idle && queue_) retry_at_ = Clock::now() + kBeforeReadingAgain;
  if (!verdict.referenced.empty()) {
    const rows::RowLayout referenced = table.layout.Only(verdict.referenced);
    binlog::EventPlace marked = place;
    marked.only_cascades = true;
    if (queue_) marked.provenance = binlog::Provenance::kBesideLoad;
    rows_.StartLike(rows, referenced);
    sink_.Rows(marked, table, rows_);
  }
  return !verdict.is_outside;
}

void Snapshotter::Owe(const CascadeWatch::Owed& owed, std::string_view reason) {
  bool is_new = false;
  const auto owe = [&](const tsdb::TableName& name, Reload::Extent extent, bool at_once) {
    OpenQueue();
    if (at_once && queue_->reloads().IsOwedAtOnce(name)) return;
    if (queue_->IsUnderWay(name)) {
      StopReading();
      is_definition_sent_ = false;
    }
    queue_->Owe(name, extent, at_once);
    spdlog::info("{} is to be sent {} again, since {}", setup_.label, name.ToString(), reason);
    is_new = true;
  };
  for (const tsdb::TableName& name : owed.replaced) owe(name, Reload::Extent::kTable, false);
  for (const tsdb::TableName& name : owed.at_once) owe(name, Reload::Extent::kRows, true);
  if (is_new) StoreProgress();
}

std::chrono::milliseconds Snapshotter::SendChecked(const Chunk& chunk) {
  Chunk sure;
  try {
    sure = check_->Split(chunk, decoder_->position());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    Hold(error.what());
    return {};
  }
  sure.last_key = cipher_->DecryptKey(queue_->progress().encrypted_key);
  Send(sure);
  return {};
}

}  // namespace millrace::snapshot
