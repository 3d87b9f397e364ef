#pragma once

#include <map>

#include "server/binlog/decoder.h"
#include "server/snapshot/keyed_table.h"

namespace millrace::snapshot {

// GeneratedValues looks up the generated columns that MariaDB 11.8 leaves out of an update's rows,
// where they depend on the session so that a copy cannot compute them. The source answers with the
// present row, which is used only if it still has the event's inputs. Otherwise a later change in
// the stream gets its own lookup. A Snapshotter owns it, on the stream's thread.
//
// Every MariaDB computes such a column anew for a delete's rows. In a table without a key, the
// event then does not tell which of several similar rows is gone, and no lookup can.
class GeneratedValues {
 public:
  // For one connection. The references must outlive it.
  GeneratedValues(const config::MysqlSettings& source, const binlog::DecodeOptions& options,
                  const binlog::Decoder& decoder, std::stop_token stop)
      : source_(source), options_(options), decoder_(decoder), stop_(std::move(stop)) {}

  // Returns false if the event lacks such values and the lookup fails. It catches source errors.
  bool Complete(const rows::RowReader& event);
  // These describe the last event. The images, if any, are for RowReader::StartKeptUpdates.
  bool is_lacking() const { return is_lacking_; }
  const std::string& images() const { return images_; }

  void NoteDdl() { plans_.clear(); }

 private:
  struct Plan {
    std::vector<size_t> generated;    // The columns to look up, if any.
    std::vector<size_t> matched;      // The key, and the inputs of those columns.
    std::optional<KeyedTable> table;  // Unset if no lookup is possible.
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
