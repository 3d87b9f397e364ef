#pragma once

#include <algorithm>

#include "base/byte_reader.h"
#include "base/crypto.h"
#include "base/text.h"
#include "server/verify/table_pair.h"

namespace millrace::verify {

// The values of the columns a and b, by id.
using FakeRows = std::map<int, std::vector<std::string>>;

inline std::string PackedId(int id) {
  std::string key;
  AppendNullable(key, std::to_string(id));
  return key;
}

// Scans `rows` as they are at the time of each call.
inline RowDigests DigestsOf(const std::vector<std::string>& rows) {
  return [&rows](const std::function<void(std::string_view)>& visit) {
    for (const std::string& row : rows) visit(Sha256(row).substr(0, 16));
  };
}

// FakeTable serves rows from memory. A value stands for its own hash.
class FakeTable : public HashedTable {
 public:
  explicit FakeTable(const FakeRows& rows) : rows_(rows) {}

  RowDigests Digests() const override {
    return [this](const std::function<void(std::string_view)>& visit) {
      for (const auto& [id, values] : rows_) visit(Sha256(Join(values, ",")).substr(0, 16));
    };
  }
  std::string KeyAfter(const std::string& key, size_t rows) const override {
    const std::vector<Row> listed = List({key, ""}, rows);
    return listed.size() < rows ? "" : listed.back().key;
  }
  Checksum Sum(const KeyRange& range, size_t most_rows) const override {
    Checksum sum;
    for (const Row& row : List(range, most_rows)) {
      ++sum.rows;
      sum.hash += row.key + row.hash;
    }
    return sum;
  }
  std::vector<Row> List(const KeyRange& range, size_t most_rows) const override {
    const auto end = range.up_to.empty() ? rows_.end() : rows_.upper_bound(IdOf(range.up_to));
    auto row = range.after.empty() ? rows_.begin() : rows_.upper_bound(IdOf(range.after));
    std::vector<Row> listed;
    for (; row != end && listed.size() < most_rows; ++row)
      listed.push_back({PackedId(row->first), Join(row->second, ",")});
    return listed;
  }
  ColumnHashes HashColumns(std::span<const std::string> keys) const override {
    ColumnHashes hashes;
    for (const std::string& key : keys) {
      if (rows_.contains(IdOf(key))) hashes[key] = rows_.at(IdOf(key));
    }
    return hashes;
  }

 private:
  static int IdOf(const std::string& key) { return std::stoi(key.substr(1)); }

  const FakeRows& rows_;
};

inline TablePair FakePair(const FakeRows& source, const FakeRows& target) {
  return {.source = std::make_unique<FakeTable>(source),
          .target = std::make_unique<FakeTable>(target),
          .key = {{.name = "id"}},
          .columns = {.names = {"a", "b"}}};
}

// An AwaitTarget for a target that has no lag.
inline std::string CaughtUp() { return ""; }

}  // namespace millrace::verify
