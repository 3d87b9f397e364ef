#include "server/history/comparing_lookups.h"

#include <algorithm>

#include "server/binlog/aliyun_tables.h"
#include "server/binlog/table_difference.h"
#include "server/source/live_schema.h"

namespace millrace::history {
namespace {

using binlog::IsAhead;
using Model = binlog::Lookups::Model;

// The connection is kept only while comparisons follow each other this closely.
constexpr std::chrono::seconds kLinger{5};
// For fewer tables than this, one query of information_schema is no faster than a query for each.
constexpr size_t kSmallestBatch = 8;
constexpr size_t kLargestBatch = 512;

// Returns the table that `create` defines, or null if the statement is not understood.
Model Parse(const tsdb::Statement& create, const tsdb::Table& model) {
  Model live = tsdb::Schema().Preview(model.name, create);
  if (!live || !live->known()) return nullptr;
  // Some accounts are shown Aliyun's row id, which no logged DDL names.
  const auto is_row_id = [](const auto& column) { return column.name == binlog::kAliyunRowId; };
  if (!is_row_id(live->columns.back()) || std::ranges::any_of(model.columns, is_row_id)) {
    return live;
  }
  auto shorter = std::make_shared<tsdb::Table>(*live);
  shorter->columns.pop_back();
  return shorter;
}

struct Reading {
  Model table;
  bool comparable = true;  // False if the account may not read it, or it is not understood.
};

Reading Read(source::Source& source, const tsdb::Table& model) {
  using State = source::LiveTable::State;
  const source::LiveTable live = source::ReadLiveTable(source, model.name);
  if (live.state != State::kTable) return {nullptr, live.state != State::kUnreadable};
  const Model table = Parse(live.create, model);
  return {table, table != nullptr};
}

bool Agrees(const Model& model, const Model& live) {
  return live && !binlog::FindDifference(*model, *live);
}

}  // namespace

std::optional<binlog::LiveDifference> ComparingLookups::Compare(const tsdb::Schema& schema,
                                                                const Model& model,
                                                                const Position& position) {
  const auto is_vouched_for = [&] {
    const auto found = read_.find(model->name);
    return found != read_.end() && found->second == model;
  };
  const bool in_round = IsAhead(round_end_, position);
  if (in_round && is_vouched_for()) return std::nullopt;
  if (const auto found = explained_.find(model->name);
      found != explained_.end() && IsAhead(found->second, position)) {
    return std::nullopt;
  }

  const bool comes_often = last_used_ && Clock::now() - *last_used_ < kLinger;
  Open(position);
  if (!in_round) StartRound(position);
  if (batch_size_ >= kSmallestBatch && !read_.contains(model->name)) ReadBatch(schema, model);
  batch_size_ = std::min(2 * batch_size_, kLargestBatch);
  std::optional<binlog::LiveDifference> difference;
  if (!is_vouched_for()) difference = CompareAlone(model, position);
  last_used_ = Clock::now();
  if (!comes_often) source_.reset();
  return difference;
}

Model ComparingLookups::ReadLive(const tsdb::Table& model, const Position& position) {
  Open(position);
  return Read(*source_, model).table;
}

void ComparingLookups::Open(const Position& position) {
  if (!source_) source_ = Connect(position);
  source_->DropSpareLink();
}

bool ComparingLookups::ReleaseIfIdle() {
  if (last_used_ && Clock::now() - *last_used_ < kLinger) return false;
  source_.reset();
  return true;
}

void ComparingLookups::StartRound(const Position& position) {
  round_end_ = source_->Present();
  batch_size_ = 1;
  read_.clear();
  candidates_ = {};
  std::erase_if(explained_, [&](const auto& each) { return !IsAhead(each.second, position); });
  ahead_.MoveTo(position);
}

// There is no telling which tables come next, so the batch takes those that follow `first` by name.
void ComparingLookups::ReadBatch(const tsdb::Schema& schema, const Model& first) {
  if (candidates_.empty()) candidates_ = schema.Tables();
  const std::string& database = first->name.database;
  std::vector<std::string> names = {first->name.table};
  for (auto each = std::ranges::upper_bound(candidates_, first->name, {}, &tsdb::Table::name);
       each != candidates_.end() && (*each)->name.database == database &&
       names.size() < batch_size_;
       ++each) {
    if (read_.emplace((*each)->name, nullptr).second) names.push_back((*each)->name.table);
  }
  for (const auto& [table, create] : source::ReadColumns(*source_, database, names)) {
    const Model model = schema.Find({database, table});
    if (model && model->known() && Agrees(model, Parse(create, *model))) read_[model->name] = model;
  }
}

// Unless some DDL bypassed the binlog, the live table must equal the model as it is now, or as it
// will be after one of the statements that lie ahead.
std::optional<binlog::LiveDifference> ComparingLookups::CompareAlone(const Model& model,
                                                                     const Position& position) {
  Reading live = Read(*source_, *model);
  Model& vouched_for = read_[model->name];
  if (!live.comparable || Agrees(model, live.table)) {
    vouched_for = model;
    return std::nullopt;
  }

  ahead_.MoveTo(position);
  Model expected = model;
  std::optional<Position> renamed_at;
  bool scanned = false;  // Whether ahead_ has all the DDL from before `live` was read.
  for (size_t next = 0; next < ahead_.list().size() || !scanned;) {
    if (next == ahead_.list().size()) {
      ahead_.Extend(*source_);
      scanned = true;
      continue;
    }
    const source::DdlAhead::Ddl& ddl = ahead_.list()[next++];
    Model after = ddl.Follow(expected, source_->facts().fold_names);
    if (after == expected) continue;
    if (!after && live.table && ddl.Contradicts(*expected, source_->facts().fold_names)) {
      return binlog::LiveDifference{expected, live.table, true};
    }
    if (after && after->name != expected->name) {
      if (!renamed_at) renamed_at = ddl.place;
      live = Read(*source_, *after);
      scanned = false;
    }
    if (!after || !live.comparable || Agrees(after, live.table)) {
      explained_[model->name] = renamed_at.value_or(ddl.place);
      return std::nullopt;
    }
    expected = std::move(after);
  }
  if (live.table) return binlog::LiveDifference{expected, live.table};
  vouched_for = model;  // The table was dropped outside the binlog, which misnames no column.
  return std::nullopt;
}

}  // namespace millrace::history
