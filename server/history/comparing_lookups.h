#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "server/source/ddl_ahead.h"
#include "server/source/source_lookups.h"

namespace millrace::history {

// A stream's lookups, which also compare its model with the source's live tables.
//
// A table that is read and agrees vouches for all of its rows that were in the binlog by then. So
// the comparisons come in rounds: a round notes the end of the binlog, and reads each table at most
// once until the stream gets there. The more tables it needs, the more it reads in one query.
class ComparingLookups : public source::SourceLookups {
 public:
  // The references must outlive it.
  ComparingLookups(const config::MysqlSettings& settings, std::stop_token stop,
                   source::DdlAhead& ahead)
      : SourceLookups(settings, std::move(stop)), ahead_(ahead) {}

  std::optional<binlog::LiveDifference> Compare(const tsdb::Schema& schema, const Model& model,
                                                const Position& position) override;
  Model ReadLive(const tsdb::Table& model, const Position& position) override;
  bool ReleaseIfIdle() override;

 private:
  using Clock = std::chrono::steady_clock;

  void Open(const Position& position);
  void StartRound(const Position& position);
  void ReadBatch(const tsdb::Schema& schema, const Model& first);
  std::optional<binlog::LiveDifference> CompareAlone(const Model& model, const Position& position);

  source::DdlAhead& ahead_;
  std::unique_ptr<source::Source> source_;
  std::optional<Clock::time_point> last_used_;

  Position round_end_;
  size_t batch_size_ = 1;
  // The tables that this round has read, each with the model that agreed, or null.
  std::map<tsdb::TableName, Model> read_;
  std::vector<Model> candidates_;  // For its batches, ordered by name.
  // Tables whose rows need no comparison before a later statement, with the place of that.
  std::map<tsdb::TableName, Position> explained_;
};

}  // namespace millrace::history
