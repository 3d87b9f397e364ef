#pragma once

#include <map>
#include <span>

#include "server/snapshot/keyed_table.h"

namespace millrace::verify {

// A column as SQL whose bytes are the same on both servers for the same value.
struct ComparedColumn {
  std::string value;
  bool is_long = false;  // Too long to be joined to others.
  bool is_json = false;
  bool is_respelt = false;  // The two servers may print one document differently.
};

// The pair of them for a column and its copy.
std::pair<ComparedColumn, ComparedColumn> CompareAs(const tsdb::Column& source,
                                                    const tsdb::Column& target, bool same_version);

// One server's rows, each as a digest of 16 bytes. A scan is one statement.
class RowDigests {
 public:
  // `from` is all that follows the select list.
  RowDigests(mysql::RowSession& session, const std::vector<ComparedColumn>& columns,
             const std::string& from);

  void ForEach(const std::function<void(std::string_view digest)>& visit) const;

 private:
  mysql::RowSession& session_;
  std::vector<ComparedColumn> documents_;  // Their text is fetched, and hashed here.
  std::string query_;
};

// After one packed key and up to another. An empty one is no bound.
struct KeyRange {
  std::string after;
  std::string up_to;
};

// One server's table, read as hashes. No statement reads more rows than it is told.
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

  HashedTable(mysql::RowSession& session, snapshot::KeyedTable table,
              std::vector<ComparedColumn> columns);

  const snapshot::KeyedTable& table() const { return table_; }

  RowDigests Digests() const { return {session_, columns_, table_.From()}; }

  // The rest needs a key.
  std::string KeyAfter(const std::string& key, size_t rows) const;  // Empty past the end.
  Checksum Sum(const KeyRange& range, size_t most_rows) const;
  std::vector<Row> List(const KeyRange& range, size_t most_rows) const;  // In key order.
  ColumnHashes Look(std::span<const std::string> keys) const;

 private:
  std::string Within(const KeyRange& range) const;

  mysql::RowSession& session_;
  snapshot::KeyedTable table_;
  std::vector<ComparedColumn> columns_;
  std::string row_hash_;
};

}  // namespace millrace::verify
