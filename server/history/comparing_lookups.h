#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "server/source/ddl_ahead.h"
#include "server/source/source_lookups.h"

namespace millrace::history {

// ComparingLookups answers a decoder's lookups, and also compares the model with the source's live
// tables. A BinlogReader has one for each dump, and calls it only on its own thread. A difference
// is returned; a failure of the source, or a stop, throws.
//
// A live table that agrees with the model vouches for all of its rows that were in the binlog by
// then. So comparisons come in rounds: a round notes the end of the binlog, and reads each table at
// most once until the stream gets there. The more tables it needs, the more it reads per query.
class ComparingLookups : public source::SourceLookups {
 public:
  // `settings` and `ahead` must outlive this object.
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
  // The tables that this round has read, each with the model that agreed with it, or null.
  std::map<tsdb::TableName, Model> read_;
  std::vector<Model> candidates_;  // The tables that batches choose from, ordered by name.
  // The tables whose difference a later DDL statement explains, each with that statement's
  // position. Their rows need no comparison until then.
  std::map<tsdb::TableName, Position> explained_;
};

}  // namespace millrace::history
