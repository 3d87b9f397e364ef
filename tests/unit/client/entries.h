#pragma once

#include <optional>

#include "client/assembler.h"
#include "proto/entry.pb.h"

// Entries as a server sends them, written by protobuf's own encoder.
namespace millrace::client {

using Entries = std::vector<std::string>;

// A row of a table (id, v). Only the table "keyless" has no primary key.
struct RowText {
  std::optional<std::string> before;  // The ids.
  std::optional<std::string> after;
  uint64_t v = 0;
};

inline wire::Entry EntryOf(wire::EntryType type, const std::string& table = "") {
  wire::Entry entry;
  entry.set_entrytype(type);
  entry.mutable_header()->set_schemaname("d");
  entry.mutable_header()->set_tablename(table);
  entry.mutable_header()->set_executetime(1'000'000);
  return entry;
}

inline std::string BeginEntry() { return EntryOf(wire::TRANSACTIONBEGIN).SerializeAsString(); }
inline std::string EndEntry() { return EntryOf(wire::TRANSACTIONEND).SerializeAsString(); }

inline std::string WithChange(const std::string& table, const wire::RowChange& change) {
  wire::Entry entry = EntryOf(wire::ROWDATA, table);
  entry.set_storevalue(change.SerializeAsString());
  return entry.SerializeAsString();
}

inline std::string DdlEntry(const std::string& sql) {
  wire::RowChange change;
  change.set_eventtype(wire::ALTER);
  change.set_isddl(true);
  change.set_sql(sql);
  return WithChange("t", change);
}

// The first row says which operation they all are.
inline std::string RowsEntry(const std::string& table, const std::vector<RowText>& rows) {
  wire::RowChange change;
  change.set_eventtype(!rows[0].before ? wire::INSERT
                       : rows[0].after ? wire::UPDATE
                                       : wire::DELETE);
  change.set_isddl(false);
  const auto fill = [&](auto* image, const std::string& id, uint64_t v) {
    for (const int index : {0, 1}) {
      wire::Column& column = *image->Add();
      column.set_index(index);
      column.set_name(index == 0 ? "id" : "v");
      column.set_iskey(index == 0 && table != "keyless");
      column.set_value(index == 0 ? id : std::to_string(v));
    }
  };
  for (const RowText& row : rows) {
    wire::RowData& data = *change.add_rowdatas();
    if (row.before) fill(data.mutable_beforecolumns(), *row.before, row.v);
    if (row.after) fill(data.mutable_aftercolumns(), *row.after, row.v);
  }
  return WithChange(table, change);
}

inline std::string InsertEntry(uint64_t id) {
  return RowsEntry("t", {{.after = std::to_string(id), .v = id}});
}

// A transaction for each id.
inline Entries Inserts(uint64_t first, uint64_t last) {
  Entries entries;
  for (uint64_t id = first; id <= last; ++id) {
    entries.insert(entries.end(), {BeginEntry(), InsertEntry(id), EndEntry()});
  }
  return entries;
}

inline ReceivedBatch BatchOf(int64_t id, std::span<const std::string> entries) {
  const auto frame = std::make_shared<std::string>();
  for (const std::string& entry : entries) *frame += entry;
  ReceivedBatch batch{id, frame};
  size_t at = 0;
  for (const std::string& entry : entries) {
    batch.entries.push_back(std::string_view(*frame).substr(at, entry.size()));
    at += entry.size();
  }
  return batch;
}

inline std::vector<Unit> UnitsOf(const Entries& entries, const Options& options = {}) {
  std::vector<Unit> units;
  Assembler(options, false).Add(BatchOf(1, entries), units);
  return units;
}

// The column v of each row; a statement's text is its number.
inline std::vector<uint64_t> NumbersOf(const Unit& unit) {
  std::vector<uint64_t> numbers;
  unit.ForEachChange([&](const Change& change) {
    numbers.push_back(change.is_row() ? change["v"].AsUint64()
                                      : std::stoull(std::string(change.sql())));
  });
  return numbers;
}

}  // namespace millrace::client
