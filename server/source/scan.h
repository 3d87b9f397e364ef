#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/binlog/group_reader.h"
#include "server/source/source.h"
#include "tsdb/history.h"
#include "tsdb/mentions.h"

namespace millrace::source {

// Looks at a binlog without delivering it, so an incident is no reason to stop.
class ScanVisitor : public binlog::GroupVisitor {
 public:
  void OnIncident(const binlog::Event& /*event*/) override {}
};

// A pass over part of the binlog, on a connection of its own.
class Scan {
 public:
  Scan(Source& source, const Position& from, binlog::GroupVisitor& visitor)
      : dump_(source.StartDump({from})),
        files_(source.facts().files),
        reader_(dump_.from, dump_.mode, visitor) {}

  binlog::GroupReader& reader() { return reader_; }
  binlog::Event Step() { return reader_.Feed(dump_.link->NextEvent()); }
  // Whether it stands at a boundary at or after `target`.
  bool Passed(const Position& target) const;
  void ReadThrough(const Position& target) {
    while (!Passed(target)) Step();
  }

 private:
  Dump dump_;
  std::vector<BinlogFile> files_;
  binlog::GroupReader reader_;
};

// The place before the first event of a file.
Position TopOf(const Source& source, const std::string& file);

struct LoggedDdl {
  tsdb::Statement statement;
  tsdb::Origin origin;
  uint64_t offset;  // Of its event.
};

// The statements that shape the schema between two boundaries that the source has.
std::vector<LoggedDdl> ReadDdl(Source& source, const Position& from, const Position& to);

// Notes what the DDL of a scan may have changed, each with the place of the first such statement.
// Names are folded if the source folds them.
class DdlWatch : public ScanVisitor {
 public:
  explicit DdlWatch(bool fold_names) : fold_names_(fold_names) {}

  void OnStart(const binlog::GroupReader& reader) override { reader_ = &reader; }
  void OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) override;

  std::string Fold(const std::string& name) const;
  tsdb::TableName Fold(const tsdb::TableName& name) const {
    return {Fold(name.database), Fold(name.table)};
  }
  // The place of a statement that may have changed `table`.
  std::optional<std::string> ChangeOf(const tsdb::TableName& table) const;
  bool saw_nothing() const { return tables.empty() && databases.empty() && !everything; }

  std::map<tsdb::TableName, std::string> tables;
  std::map<std::string, std::string> databases;          // Created, altered or dropped.
  std::map<std::string, std::string> dropped_databases;  // With all their tables.
  std::optional<std::string> everything;                 // A statement that was not recognised.

 private:
  bool fold_names_;
  std::vector<std::pair<tsdb::Mentions, std::string>> unrecognised_;
  const binlog::GroupReader* reader_ = nullptr;
};

}  // namespace millrace::source
