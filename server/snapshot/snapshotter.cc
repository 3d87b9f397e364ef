#include "server/snapshot/snapshotter.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/crypto.h"
#include "base/text.h"
#include "proto/exact.h"
#include "server/snapshot/live_definition.h"
#include "server/snapshot/repair_keys.h"

namespace millrace::snapshot {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds kNoHurry = 1h;
constexpr std::chrono::milliseconds kLookForRoom = 1ms;
constexpr std::chrono::milliseconds kUntilStuck = 30s;

bool PassesAll(std::string_view list) {
  return list.empty() || list == ".*" || list == R"(.*\..*)";
}

}  // namespace

void Snapshotter::Attach(binlog::Decoder& decoder, const std::stop_token& stop,
                         history::KeyCipher cipher) {
  cipher_ = std::move(cipher);
  decoder_ = &decoder;
  stop_ = stop;
  // The session of `link_` may be busy with a chunk.
  sink_.SetKeyLookup([this](const tsdb::TableName& name) {
    mysql::RowSession session(setup_.source, stop_);
    return ReadKeyColumns(session, name);
  });
  // A copy skips a transaction whose identity it has applied. Each connection reads its chunks
  // anew, with other contents, so it needs identities of its own.
  identity_ = {"snapshot:" + ToHex(RandomBytes(8))};
  if (setup_.options.copy && !cascades_) cascades_.emplace(setup_.source, setup_.options);
  if (cascades_) cascades_->Attach(decoder, stop);
  if (setup_.options.copy) generated_.emplace(setup_.source, setup_.options, decoder, stop);
  TakeRequest();
  if (request_ && request_->number == SnapshotRequest::kInitial && !progress_) {
    queue_->progress().expected_rows = Survey::Of(Session(), [this](const tsdb::TableName& name) {
                                         return queue_->Selects(name);
                                       }).rows;
    progress_ = queue_->progress();
  }
  if (progress_) decoder.SetLoad(*progress_);
  if (setup_.loads_added_tables || setup_.options.copy || (progress_ && progress_->filter))
    FollowFilter();
}

// Tells a copy which tables the filter adds without a snapshot, so that it can check its own.
void Snapshotter::FollowFilter() {
  const binlog::DecodeOptions& options = setup_.options;
  const FilterText filter = {options.drop.tables, options.drop.black_tables, options.subscription};
  if (progress_ && progress_->filter == filter) return;
  const bool has_changed = progress_ && progress_->filter;
  OpenQueue();
  std::vector<tsdb::TableName> unloaded =
      queue_->reloads().ChangeFilter(filter, setup_.loads_added_tables);
  std::erase_if(unloaded, [&](const tsdb::TableName& name) {
    if (!queue_->IsUnfinished(name)) return false;
    // A plain snapshot would leave the rows that were deleted while the table was filtered out.
    if (has_changed && options.copy && !queue_->LoadsOnlySomeRows(name))
      queue_->Owe(name, Reload::Extent::kAdded);
    return true;
  });
  if (options.copy) {
    Props props = {{std::string(exact::kUnloaded), DescribeUnloaded(unloaded)}};
    nlohmann::json tables = nlohmann::json::array();
    for (const auto& table : decoder_->schema().Tables()) {
      if (queue_->reloads().Allows(table->name))
        tables.push_back({table->name.database, table->name.table});
    }
    props.emplace_back(exact::kTables, tables.dump());
    props.emplace_back(exact::kFilter, nlohmann::json(filter).dump());
    if (has_changed) props.emplace_back(exact::kAdded, "true");
    if (PassesAll(options.drop.tables) && PassesAll(options.subscription))
      props.emplace_back(exact::kUnfiltered, "true");
    Announce({}, std::move(props));
  } else {
    Interject(nullptr);
  }
  CloseQueueIfIdle();
}

void Snapshotter::Detach() {
  StopReading();
  link_.reset();
  queue_.reset();
  generated_.reset();
  decoder_ = nullptr;
}

void Snapshotter::TakeRequest() {
  StopReading();
  request_ = setup_.requests.TakeRequest();
  queue_.reset();
  OpenQueue();
  CloseQueueIfIdle();
}

void Snapshotter::CloseQueueIfIdle() {
  if (queue_->has_work() || !refill_id_.empty()) return;
  queue_.reset();
  link_.reset();
}

void Snapshotter::TakeRefill() {
  const Refill refill = setup_.requests.TakeRefill();
  if (!setup_.options.copy) return;
  OpenQueue();
  refill_id_ = refill.id;
  for (const auto& [database, table] : refill.tables) {
    const auto model = decoder_->schema().Find({database, table});
    if (!model || !queue_->reloads().Allows(model->name)) continue;
    if (queue_->IsUnderWay(model->name)) RestartTable();
    queue_->Owe(model->name, Reload::Extent::kRows);
  }
  StoreProgress();
}

void Snapshotter::OpenQueue() {
  if (queue_) return;
  retry_at_ = {};
  retry_delays_.Reset();
  present_.reset();
  measured_since_.reset();
  are_sequences_created_ = false;
  is_definition_sent_ = false;
  queue_.emplace(request_, progress_, decoder_->schema(), setup_.options.tables,
                 setup_.options.copy);
}

mysql::RowSession& Snapshotter::Session() {
  if (!link_) link_ = std::make_unique<Link>(setup_.source, stop_);
  link_->session.RequireServer(decoder_->position().server_uuid);
  return link_->session;
}

void Snapshotter::StopReading() {
  check_.reset();
  if (reader_) {
    link_->cut.request_stop();
    reader_.reset();
    link_.reset();
  }
  whole_.reset();
  window_.Clear();
  raised_at_ = 0;
}

void Snapshotter::RestartTable() {
  StopReading();
  is_definition_sent_ = false;
}

std::chrono::milliseconds Snapshotter::TakeTurn() {
  if (setup_.requests.has_new_request()) TakeRequest();
  if (setup_.requests.has_new_refill()) TakeRefill();
  if (!queue_ || (request_ && request_->paused) || decoder_->replaying()) return kNoHurry;
  if (window_.spoiled()) StopReading();
  if (!reader_ && !whole_) {
    if (Clock::now() < retry_at_)
      return std::chrono::ceil<std::chrono::milliseconds>(retry_at_ - Clock::now());
    if (!StartTable()) return queue_ ? kAfterFailure : kNoHurry;
  }
  if (whole_) return setup_.has_room() ? TakeWholeTurn() : kLookForRoom;
  if (std::exchange(raised_at_, window_.changes()) != window_.changes())
    reader_->RaiseLow(decoder_->position(), raised_at_);
  const Chunk* chunk = check_ && check_->held() != nullptr ? check_->held() : reader_->Front();
  if (chunk == nullptr ||
      (!chunk->high.end.file.empty() && !chunk->high.IsReachedAt(decoder_->position())))
    return kNoHurry;
  if (!chunk->failure.empty()) {
    Hold(std::string(chunk->failure));
    return kAfterFailure;
  }
  if (!setup_.has_room()) return kLookForRoom;
  if (!create_statement_.empty()) {
    SendDefinition();
    // A copy had no table for these changes, and the chunk may lack the rows that they added.
    if (window_.changes() > 0) {
      StopReading();
      return 0ms;
    }
  }
  if (check_ && check_->IsInDoubt(*chunk)) {
    SendChecked(*chunk);
    return 0ms;
  }
  Send(*chunk);
  if (chunk->is_last) {
    FinishTable();
    reader_.reset();
    StopReading();
  } else {
    if (check_) check_->Release();
    window_.Forget(reader_->Front()->low);
    reader_->Pop();
  }
  return 0ms;
}

// Returns false if no table is left, or if the next cannot be started now.
bool Snapshotter::StartTable() {
  // A request uses the tables' present names, which a lagging stream may not know yet.
  if (!present_ && !TryOrHold([this] { present_ = HighMark::Take(Session()); })) return false;
  if (!present_->IsReachedAt(decoder_->position())) return false;
  SnapshotProgress& progress = queue_->progress();
  if (queue_->IsMissing()) {
    const QualifiedName gone = progress.taken.front();
    const bool was_reload = queue_->reload() != nullptr;
    queue_->FinishCurrent();
    if (was_reload && setup_.options.copy) AnnounceReplacement(gone, exact::kAbandoned);
  }
  const std::vector<QualifiedName> taken = progress.taken;
  const std::shared_ptr<const tsdb::Table> model = queue_->Current([this](const auto& name) {
    return cascades_ ? cascades_->AwaitedBy(name, *queue_) : std::nullopt;
  });
  is_definition_sent_ &= progress.taken == taken;
  if (!refill_id_.empty() && !progress.has_reloads())
    Announce({}, {{std::string(exact::kRefilled), std::exchange(refill_id_, {})}});
  if (!model) {
    progress.done |= queue_->has_request();
    progress.problem.clear();
    const bool tells_copy = setup_.options.copy && queue_->has_request();
    tells_copy ? Announce({}, {{std::string(exact::kLoaded), "true"}}) : Interject(nullptr);
    spdlog::info("{} has been sent its snapshot: {}", setup_.label, Counted(progress.rows, "row"));
    queue_.reset();
    link_.reset();
    return false;
  }
  if (!TryOrHold([&] { StartReading(model); })) return false;
  Interject(nullptr);
  return true;
}

void Snapshotter::StartReading(const std::shared_ptr<const tsdb::Table>& model) {
  SnapshotProgress& progress = queue_->progress();
  const binlog::DecodeOptions& options = setup_.options;
  if (!model->known()) {
    Fail({ErrorKind::kRefused, Cause::kUnknownTable},
         "the definition of {} is not known ({}); give it to `millrace schema set`",
         model->name.ToString(), model->unknown_reason);
  }
  mysql::RowSession& session = Session();
  if (options.exact && !are_sequences_created_) CreateSequences();
  SnapshotRequest request = queue_->reload() != nullptr ? SnapshotRequest{.rate = setup_.rate}
                                                        : cipher_->Decrypted(request_.value());
  KeyedTable table(session, model);
  RequireLoadable(table, !request.where.empty());
  create_statement_ = options.exact && !is_definition_sent_ ? ShowCreate(session, table) : "";
  if (options.masks->Concerns(model->name)) NoteLiveColumns(session, table, *options.masks);
  bool hides_columns = false;
  prepared_ =
      sink_.Prepare(options.Shape(model->name, *model, hides_columns, [&](const auto& wanted) {
        return rows::RowLayout(*model, options.zone, wanted, options.exact);
      }));
  if (std::exchange(progress.key_signature, table.signature()) != table.signature())
    progress.encrypted_key.clear();
  progress.key_columns.clear();
  for (const size_t column : table.key())
    progress.key_columns.push_back(model->columns[column].name);
  cipher_->Prepare();  // Here a failure only holds up the snapshot; in Send it would throw.
  if (!measured_since_) measured_since_ = {Clock::now(), progress.rows};
  if (!request.keys.empty()) {
    request.keys = KeysToRepair(
        request.keys, *model, table.key(), prepared_->layout,
        cascades_ ? cascades_->KeysOf(model->name) : std::vector<source::ForeignKey>());
  }
  // A repair without keys repairs the whole table.
  if (table.key().empty() || (request.repaired && request.keys.empty()) ||
      (queue_->reload() != nullptr && queue_->reload()->at_once)) {
    progress.encrypted_key.clear();
    const auto is_interrupted = [this] { return setup_.requests.has_new_request(); };
    whole_.emplace(session,
                   WholeTable::Task{setup_.source, options.spool_folder, stop_, std::move(table),
                                    prepared_, request.rate, is_interrupted});
  } else {
    reader_.emplace(session,
                    ChunkReader::Task{std::move(table), prepared_->layout, std::move(request),
                                      cipher_->DecryptKey(progress.encrypted_key),
                                      [this] { setup_.requests.Nudge(); }},
                    decoder_->position());
  }
}

// Runs a step that reads from the source. If it fails, holds up the snapshot and returns false.
bool Snapshotter::TryOrHold(const std::function<void()>& step) try {
  step();
  return true;
} catch (const Error& error) {
  if (error.kind() == ErrorKind::kCancelled) throw;
  Hold(error.what());
  return false;
}

// Reports the problem and schedules a retry. Changes keep flowing, and may bring DDL that cures it.
void Snapshotter::Hold(const std::string& problem) {
  StopReading();
  link_.reset();
  if (retry_delays_.is_reset()) held_since_ = Clock::now();
  retry_at_ = Clock::now() + retry_delays_.Next();
  if (stop_.stop_requested()) return;
  const bool is_new = std::exchange(queue_->progress().problem, problem) != problem;
  if (is_new) spdlog::warn("{} has its snapshot held up: {}", setup_.label, problem);
  const Reload* reload = setup_.options.copy ? queue_->reload() : nullptr;
  const bool is_stuck = reload != nullptr && Clock::now() >= held_since_ + kUntilStuck;
  if (!is_new && !is_stuck) return;
  if (reload == nullptr) return Interject(nullptr);
  AnnounceReplacement(reload->table, is_stuck ? exact::kStuck : exact::kHeld,
                      {{std::string(exact::kProblem), problem}});
}

std::chrono::milliseconds Snapshotter::TakeWholeTurn() {
  try {
    if (const auto wait = whole_->TakeTurn(decoder_->position())) return *wait;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    if (setup_.requests.has_new_request()) return 0ms;
    Hold(error.what());
    return kAfterFailure;
  }
  if (!create_statement_.empty()) SendDefinition();
  Count(whole_->rows());
  SendTransaction([this](const binlog::EventPlace& place) { whole_->Send(place, sink_); });
  retry_at_ = Clock::now() + whole_->rest();
  FinishTable();
  StopReading();
  return 0ms;
}

}  // namespace millrace::snapshot
