#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "server/binlog/lookups.h"
#include "server/source/source.h"

namespace millrace::source {

// SourceLookups answers one decoder's questions from the running source, over new connections. The
// decoder's creator owns it, and only the decoder's thread calls it. It throws kRefused if no
// answer is certain, and otherwise fails as Source does.
class SourceLookups : public binlog::Lookups {
 public:
  // `settings` must outlive it.
  SourceLookups(const config::MysqlSettings& settings, std::stop_token stop)
      : settings_(settings), stop_(std::move(stop)) {}

  tsdb::Statement Definition(const tsdb::TableName& table, const Position& position) override;
  binlog::Group VisitPrepare(const std::string& xa_id, const Position& position,
                             binlog::GroupVisitor& visitor) override;
  bool HidesRowIds(const Position& position) override;
  std::unique_ptr<binlog::DdlContext> OpenDdlContext(const Position& position) override;

 protected:
  // Throws kUnavailable unless it reaches the server of `position`.
  std::unique_ptr<Source> Connect(const Position& position) const;

 private:
  bool SearchOneMoreFile(Source& source, const Position& position);

  const config::MysqlSettings& settings_;
  std::stop_token stop_;
  // Where each open XA transaction that the search has found was prepared. A decoder asks only for
  // transactions that were open when it started, so one search serves all its questions.
  std::map<std::string, Position> prepares_;
  std::string oldest_searched_;
  std::optional<bool> hides_row_ids_;
};

}  // namespace millrace::source
