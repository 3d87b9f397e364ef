#pragma once

#include <map>
#include <optional>
#include <string>

#include "server/source/source.h"
#include "tsdb/history.h"
#include "tsdb/mentions.h"

namespace millrace::source {

// ScanVisitor is the base of visitors that inspect a binlog without delivering it. An incident
// event therefore does not stop them.
class ScanVisitor : public binlog::GroupVisitor {
 public:
  void OnStart(const binlog::GroupReader& reader) override { scanning_ = &reader; }
  void OnIncident(const binlog::Event& /*event*/) override {}

 protected:
  const binlog::GroupReader& reader() const { return *scanning_; }  // Valid after OnStart.

 private:
  const binlog::GroupReader* scanning_ = nullptr;
};

// Scan shows part of the binlog to a visitor, over a connection of its own. It is a short-lived
// local of one thread. It fails as Source::StartDump and GroupReader::Feed do.
class Scan {
 public:
  Scan(Source& source, const Position& from, binlog::GroupVisitor& visitor)
      : dump_(source.StartDump({from})),
        files_(source.facts().files),
        reader_(dump_.from, dump_.mode, visitor) {}

  binlog::GroupReader& reader() { return reader_; }
  binlog::Event Step() { return reader_.Feed(dump_.link->NextEvent()); }
  // Whether the scan stands at a boundary at or after `target`.
  bool Passed(const Position& target) const;
  void ReadThrough(const Position& target) {
    while (!Passed(target)) Step();
  }

 private:
  Dump dump_;
  std::vector<BinlogFile> files_;
  binlog::GroupReader reader_;
};

// Returns the position before the first event of a file.
Position TopOf(const Source& source, const std::string& file);

struct LoggedDdl {
  tsdb::Statement statement;
  tsdb::Origin origin;
  uint64_t offset;  // Where its event starts.
};

// Reads the statements that shape the schema between two boundaries that the source has.
std::vector<LoggedDdl> ReadDdl(Source& source, const Position& from, const Position& to);

// DdlWatch collects the tables and databases that the DDL of a scan may have changed, each with the
// "file:offset" of the first such statement. Names are folded to lower case if the source does so.
class DdlWatch : public ScanVisitor {
 public:
  explicit DdlWatch(bool fold_names) : names_(fold_names) {}

  void OnStatement(const binlog::Event& event, const binlog::QueryEvent& query) override;

  // Returns the place of a statement that may have changed `table`.
  std::optional<std::string> ChangeOf(const tsdb::TableName& table) const;
  bool saw_nothing() const { return tables.empty() && databases.empty() && !everything; }

  std::map<tsdb::TableName, std::string> tables;
  std::map<std::string, std::string> databases;          // Created, altered or dropped.
  std::map<std::string, std::string> dropped_databases;  // With all their tables.
  std::optional<std::string> everything;                 // A statement that was not recognised.

 private:
  tsdb::Schema names_;  // Used only to fold names.
  std::vector<std::pair<tsdb::Mentions, std::string>> unrecognised_;
};

}  // namespace millrace::source
