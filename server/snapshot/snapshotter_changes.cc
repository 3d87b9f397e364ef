// This part of Snapshotter follows the stream's own changes, and marks them.

#include <spdlog/spdlog.h>

#include <algorithm>

#include "server/snapshot/snapshotter.h"

namespace millrace::snapshot {
namespace {

using binlog::Provenance;
using binlog::Replacement;
using namespace std::chrono_literals;

// A cut-over in two steps leaves its table missing for a moment.
constexpr std::chrono::milliseconds kBetweenRenames = 2s;

binlog::EventPlace Marked(binlog::EventPlace place, Provenance provenance,
                          Replacement replacement) {
  place.provenance = provenance;
  place.replacement = replacement;
  return place;
}

// Returns how much of its table a copy cannot get by running the statement that was just read.
std::optional<Reload::Extent> Irreproducible(const binlog::Decoder& decoder) {
  const binlog::DdlContext* context = decoder.ddl_context();
  if (context == nullptr || context->irreproducible() == binlog::Irreproducible::kNothing)
    return std::nullopt;
  return context->irreproducible() == binlog::Irreproducible::kValues ? Reload::Extent::kContent
                                                                      : Reload::Extent::kTable;
}

// Returns no columns unless the layout has them all.
std::vector<size_t> ColumnsNamed(const rows::RowLayout& layout,
                                 const std::vector<std::string>& names) {
  std::vector<size_t> columns;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(layout.columns(), name, &rows::OutputColumn::name);
    if (found == layout.columns().end()) return {};
    columns.push_back(found - layout.columns().begin());
  }
  return columns;
}

}  // namespace

void Snapshotter::NoteStatement(const tsdb::Statement& statement,
                                const tsdb::StatementSummary& summary) {
  if (generated_) generated_->NoteDdl();
  const bool was_idle = !queue_;
  if (was_idle && (!setup_.options.copy || decoder_ == nullptr || summary.tables.empty())) return;
  OpenQueue();
  is_statement_unfinished_ = std::ranges::any_of(
      summary.tables, [this](const tsdb::TableName& name) { return queue_->IsUnfinished(name); });
  const CascadeWatch::Owed owed =
      cascades_ ? cascades_->Judge(statement, summary, was_idle ? nullptr : &*queue_)
                : CascadeWatch::Owed();
  const TableQueue::Followed followed =
      queue_->Follow(statement, summary, Irreproducible(*decoder_));
  is_statement_superseded_ = followed.is_superseded;
  Owe(owed);
  if (was_idle && !queue_->has_work()) return queue_.reset();
  if (followed.disturbs) {
    RestartTable();
    present_.reset();
    const bool may_return = summary.tables.size() > 1 && queue_->IsMissing();
    retry_at_ = Clock::now() + (may_return ? kBetweenRenames : 0ms);
  }
  StoreProgress();
}

void Snapshotter::Text(const binlog::EventPlace& place, const binlog::TextChange& change) {
  if (!queue_) return sink_.Text(place, change);
  sink_.Text(
      Marked(place, is_statement_unfinished_ ? Provenance::kUnfinished : Provenance::kBesideLoad,
             is_statement_superseded_ ? Replacement::kAwaited : Replacement::kNone),
      change);
}

// Handles the cascades that the binlog lacks. Returns false if the copy does not get `table`.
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
    if (queue_->IsUnderWay(name)) RestartTable();
    queue_->Owe(name, extent, at_once);
    spdlog::info("{} is to be sent {} again, since {}", setup_.label, name.ToString(), reason);
    is_new = true;
  };
  for (const tsdb::TableName& name : owed.replaced) owe(name, Reload::Extent::kTable, false);
  for (const tsdb::TableName& name : owed.at_once) owe(name, Reload::Extent::kRows, true);
  if (is_new) StoreProgress();
}

void Snapshotter::SendLogged(binlog::EventPlace place, const binlog::PreparedTable& table,
                             rows::RowReader& rows) {
  place.generated_later = generated_ && generated_->is_lacking();
  if (!place.generated_later || generated_->images().empty()) return sink_.Rows(place, table, rows);
  rows_.StartKeptUpdates(rows, generated_->images());
  sink_.Rows(place, table, rows_);
}

void Snapshotter::Rows(const binlog::EventPlace& place, const binlog::PreparedTable& table,
                       rows::RowReader& rows) {
  if (cascades_ && rows.operation() != rows::RowOperation::kInsert &&
      !FollowCascades(place, table, rows))
    return;
  const tsdb::TableName& name = table.layout.name();
  if (generated_ && !generated_->Complete(rows)) {
    const bool was_idle = !queue_;
    Owe({.at_once = {name}}, "the binlog lacks its generated values");
    if (was_idle) retry_at_ = Clock::now() + kBeforeReadingAgain;
  }
  if (!queue_) return SendLogged(place, table, rows);
  const bool is_unfinished = setup_.options.exact && queue_->IsUnfinished(name);
  const Replacement replacement = ReplacementOf(name);
  SendLogged(
      Marked(place, is_unfinished ? Provenance::kUnfinished : Provenance::kBesideLoad, replacement),
      table, rows);
  if (!queue_->IsUnderWay(name)) return;
  if (whole_) return whole_->Observe(rows);
  const std::vector<size_t> key = ColumnsNamed(table.layout, queue_->progress().key_columns);
  if (key.empty()) return StopReading();
  const Window::Moved moved = window_.Observe(rows, key, reader_.has_value());
  if (moved.is_incomplete) {
    StopReading();
    queue_->ForgetKey();
    StoreProgress();
  }
  if (moved.images.empty()) return;
  rows_.StartKept(table.layout, rows::RowOperation::kInsert, moved.images);
  sink_.Rows(Marked(place, Provenance::kLoaded, replacement), table, rows_);
}

}  // namespace millrace::snapshot
