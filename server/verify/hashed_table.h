#pragma once

#include <map>
#include <span>

#include "server/snapshot/keyed_table.h"

namespace millrace::verify {

// ComparedColumn is an SQL expression that gives the same bytes on both servers for equal values.
struct ComparedColumn {
  std::string value;
  bool is_long = false;  // It is too long to concatenate, and so is hashed by itself.
  bool is_json = false;
  bool is_respelt = false;  // The two servers may print one document differently.
};

// Returns the expressions for a source's column and for its copy.
std::pair<ComparedColumn, ComparedColumn> CompareAs(const tsdb::Column& source,
                                                    const tsdb::Column& target, bool same_version);

// A RowDigests scans one server's rows, and gives `visit` a digest of 16 bytes for each.
using RowDigests = std::function<void(const std::function<void(std::string_view digest)>& visit)>;
// Each scan is one statement on `session`. `from` is all the SQL after the select list.
RowDigests SelectDigests(mysql::RowSession& session, const std::vector<ComparedColumn>& columns,
                         const std::string& from);

// KeyRange holds the rows after one packed key, up to and including another. "" is no bound.
struct KeyRange {
  std::string after;
  std::string up_to;
};

// HashedTable reads one server's table as hashes. A TablePair owns it. One thread at a time may
// call it, and calls fail as its session's do. All but Digests need a table with a key.
class HashedTable {
 public:
  struct Checksum {
    uint64_t rows = 0;
    std::string hash;
    bool operator==(const Checksum&) const = default;
  };
  struct Row {
    std::string key;
    std::string hash;
  };
  using ColumnHashes = std::map<std::string, std::vector<std::string>>;  // By packed key.

  static std::unique_ptr<HashedTable> On(mysql::RowSession& session, snapshot::KeyedTable table,
                                         std::vector<ComparedColumn> columns);
  virtual ~HashedTable() = default;

  virtual RowDigests Digests() const = 0;
  virtual std::string KeyAfter(const std::string& key, size_t rows) const = 0;  // "" past the end.
  virtual Checksum Sum(const KeyRange& range, size_t most_rows) const = 0;
  virtual std::vector<Row> List(const KeyRange& range, size_t most_rows) const = 0;  // By key.
  virtual ColumnHashes HashColumns(std::span<const std::string> keys) const = 0;
};

}  // namespace millrace::verify
