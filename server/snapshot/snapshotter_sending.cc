// This part of Snapshotter inserts entries between the stream's transactions.

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "proto/exact.h"
#include "server/mysql/server_error.h"
#include "server/snapshot/live_definition.h"
#include "server/snapshot/snapshotter.h"

namespace millrace::snapshot {

namespace {

using binlog::Provenance;
using binlog::Replacement;

constexpr uint64_t kMostRowsCounted = 100'000;

// Returns how many rows can have been written since `position`, at one binlog byte for each.
uint64_t MostRowsSince(mysql::RowSession& session, const Position& position) {
  const HighMark mark = HighMark::Take(session);
  if (mark.IsReachedAt(position)) return 0;
  return mark.end.file == position.file ? mark.end.offset - position.offset : UINT64_MAX;
}

uint64_t CountRows(mysql::RowSession& session, const tsdb::TableName& name, uint64_t most) try {
  return NumberOrZero(session.Value(fmt::format("COUNT(*) FROM (SELECT 1 FROM {} LIMIT {}) counted",
                                                mysql::QuoteTable(name), most)));
} catch (const mysql::ServerError& error) {
  if (error.transient()) throw;
  return 0;  // The table is gone by now, or the account may not read it.
}

}  // namespace

binlog::TextChange Snapshotter::Definition(const tsdb::TableName& name, std::string create) const {
  binlog::TextChange change{.type = binlog::ChangeType::kCreate,
                            .is_ddl = true,
                            .sql = std::move(create),
                            .default_database = name.database,
                            .database = name.database,
                            .table = name.table};
  if (const auto* context = decoder_->ddl_context())
    context->DescribeLoaded(decoder_->schema(), change);
  return change;
}

// A column's default may use any sequence, so a copy needs the sequences before the tables.
void Snapshotter::CreateSequences() {
  for (const auto& model : decoder_->schema().Tables()) {
    if (!model->mariadb.is_sequence || !queue_->IsUnfinished(model->name)) continue;
    const binlog::TextChange change =
        Definition(model->name, ShowCreate(Session(), KeyedTable(Session(), model)));
    Interject([&](const binlog::EventPlace& place) { sink_.Text(place, change); });
  }
  are_sequences_created_ = true;
}

void Snapshotter::SendDefinition() {
  const tsdb::TableName& name = prepared_->layout.name();
  binlog::TextChange change = Definition(name, std::exchange(create_statement_, {}));
  is_definition_sent_ = true;
  if (queue_->IsReplaced(name)) {
    if (std::exchange(queue_->progress().has_replacement_started, true)) return;
    const std::optional<Reload::Extent> extent = queue_->reloads().ExtentOf(name);
    change.props.emplace_back(exact::kReplacement, extent == Reload::Extent::kTable
                                                       ? exact::kStartsTable
                                                       : exact::kStartsContent);
    if (extent == Reload::Extent::kAdded) change.props.emplace_back(exact::kAdded, "true");
  }
  Interject([&](const binlog::EventPlace& place) { sink_.Text(place, change); });
}

void Snapshotter::Send(const Chunk& chunk) {
  const rows::RowLayout& layout = prepared_->layout;
  const Window::Settled settled = window_.Settle(chunk, layout, reader_->table().key());
  queue_->progress().encrypted_key = cipher_->EncryptKey(chunk.last_key);
  Count(settled.rows);
  if (settled.rows == 0) return Interject(nullptr);
  SendTransaction([&](const binlog::EventPlace& place) {
    // Deletes go first, since a deleted key may equal an inserted one that is spelt differently.
    for (const auto& [operation, images] :
         {std::pair(rows::RowOperation::kDelete, &settled.deleted),
          std::pair(rows::RowOperation::kInsert, &settled.replaced)}) {
      rows_.StartKept(layout, operation, *images);
      if (!images->empty()) sink_.Rows(place, *prepared_, rows_);
    }
    for (const std::string_view run : settled.runs) {
      rows_.StartSelected(layout, run);
      sink_.Rows(place, *prepared_, rows_);
    }
  });
}

void Snapshotter::SendChecked(const Chunk& chunk) {
  Chunk sure;
  if (!TryOrHold([&] { sure = check_->Split(chunk, decoder_->position()); })) return;
  sure.last_key = cipher_->DecryptKey(queue_->progress().encrypted_key);
  Send(sure);
}

void Snapshotter::Count(uint64_t rows) {
  SnapshotProgress& progress = queue_->progress();
  progress.rows += rows;
  progress.problem.clear();
  retry_delays_.Reset();
  const std::chrono::duration<double> time = Clock::now() - measured_since_->first;
  progress.rows_per_second = static_cast<uint64_t>(
      static_cast<double>(progress.rows - measured_since_->second) / time.count());
}

void Snapshotter::SendTransaction(const std::function<void(const binlog::EventPlace&)>& write) {
  Interject([&](binlog::EventPlace place) {
    place.replacement = ReplacementOf(prepared_->layout.name());
    const bool has_markers = !setup_.options.drop.drop_transaction_markers;
    if (has_markers) sink_.Begin(place, 0);
    write(place);
    if (has_markers) sink_.End(place, 0);
  });
}

void Snapshotter::FinishTable() {
  const SnapshotProgress& progress = queue_->progress();
  const QualifiedName table = progress.taken.front();
  const bool was_replaced = setup_.options.copy && progress.has_replacement_started;
  if (cascades_) cascades_->NoteFinished({table.first, table.second});
  queue_->FinishCurrent();
  is_definition_sent_ = false;
  was_replaced ? AnnounceReplacement(table, exact::kEnds) : Interject(nullptr);
}

// A table had rows at `position` if it now has more than can have been written since.
std::string Snapshotter::DescribeUnloaded(const std::vector<tsdb::TableName>& tables) {
  mysql::RowSession& session = Session();
  const Position& position = decoder_->position();
  nlohmann::json list = nlohmann::json::array();
  uint64_t newer = MostRowsSince(session, position);
  // A stream that is far behind may have yet to pass the DDL that adds a key.
  const bool tells_keys = newer < kMostRowsCounted && !source::LogsCascades(session.version());
  for (const tsdb::TableName& name : tables) {
    uint64_t rows = 0;
    if (newer < kMostRowsCounted) {
      rows = CountRows(session, name, 2 * newer + 1000);
      if (rows > newer) newer = MostRowsSince(session, position);
    }
    nlohmann::json keys = nlohmann::json::array();
    for (const source::ForeignKey& key : cascades_->KeysOf(name)) {
      if (tells_keys && key.cascades())
        keys.push_back({key.child_columns, key.on_update, key.on_delete});
    }
    list.push_back({name.database, name.table, rows > newer, std::move(keys)});
  }
  return list.dump();
}

void Snapshotter::Announce(const QualifiedName& table, Props props) {
  Interject([&](const binlog::EventPlace& place) {
    sink_.Text(place, {.is_ddl = true,
                       .sql = "/* snapshot */",
                       .database = table.first,
                       .table = table.second,
                       .props = std::move(props)});
  });
}

void Snapshotter::AnnounceReplacement(const QualifiedName& table, std::string_view step,
                                      Props props) {
  props.emplace_back(exact::kReplacement, step);
  Announce(table, std::move(props));
}

Replacement Snapshotter::ReplacementOf(const tsdb::TableName& name) {
  if (!queue_->IsReplaced(name)) return Replacement::kNone;
  return queue_->IsUnderWay(name) && queue_->progress().has_replacement_started
             ? Replacement::kFilling
             : Replacement::kAwaited;
}

void Snapshotter::Interject(const std::function<void(const binlog::EventPlace&)>& write) {
  StoreProgress();
  decoder_->Interject([&](const binlog::Boundary& after) {
    if (!write) return;
    const Position& position = decoder_->position();
    ++identity_.number;
    sink_.Open({position, nullptr, &identity_}, after);
    write({position.offset, 0, static_cast<uint32_t>(std::time(nullptr)), position.server_id,
           Provenance::kLoaded});
  });
}

void Snapshotter::StoreProgress() {
  progress_ = queue_->progress();
  decoder_->SetLoad(*progress_);
}

}  // namespace millrace::snapshot
