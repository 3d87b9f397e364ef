#pragma once

#include <map>

#include "server/binlog/decoder.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

// MariaDB 11.8 leaves generated columns out of an update's rows, although it computes them anew. A
// copy cannot do the same for one that depends on the session, so this class asks the source.
//
// The answer is of the present. It is used if the row still has the event's inputs; otherwise a
// later change in the stream has its own lookup.
//
// Any MariaDB computes such a column anew for a delete's rows. Without a key, they then do not tell
// which of several like rows is gone, and no lookup can.
class GeneratedValues {
 public:
  // For one connection. The references must outlive it.
  GeneratedValues(const config::MysqlSettings& source, const binlog::DecodeOptions& options,
                  const binlog::Decoder& decoder, std::stop_token stop)
      : source_(source), options_(options), decoder_(decoder), stop_(std::move(stop)) {}

  // False if the event lacks such values, and they cannot be looked up. Never throws for the
  // source.
  bool Complete(const rows::RowReader& event);
  // These two are of that event. The images are for StartKeptUpdates; empty if there are none.
  bool is_lacking() const { return is_lacking_; }
  const std::string& images() const { return images_; }

  void NoteDdl() { plans_.clear(); }

 private:
  struct Plan {
    std::vector<size_t> generated;    // Those to look up; empty if none needs it.
    std::vector<size_t> matched;      // The key, and the columns that they read.
    std::optional<KeyedTable> table;  // None if they cannot be looked up.
    bool has_key = false;
  };
  using Found = std::map<std::string, std::string>;  // Selected rows, by their matched values.

  bool LacksColumns(const rows::RowReader& event);
  mysql::RowSession& Session();
  Plan MakePlan(const rows::RowLayout& layout, const std::shared_ptr<const tsdb::Table>& model);
  bool LookUp(const rows::RowReader& event, const tsdb::Table& model, const Plan& plan);
  void Merge(const rows::RowReader& event, const Plan& plan, const rows::RowLayout& selected,
             const Found& found);

  const config::MysqlSettings& source_;
  const binlog::DecodeOptions& options_;
  const binlog::Decoder& decoder_;
  const std::stop_token stop_;
  std::optional<mysql::RowSession> session_;
  std::optional<Position> visible_;  // The source shows all that lies before it.
  std::map<tsdb::TableName, Plan> plans_;
  bool is_lacking_ = false;
  std::string images_;
  rows::RowReader rows_;
  rows::RowReader matched_;
  rows::RowReader selected_;
};

}  // namespace millrace::snapshot
