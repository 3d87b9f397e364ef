#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tsdb/table.h"

namespace millrace::verify {

enum class Finding {
  kMissing,   // Only the source has the row, or the source has more copies of it.
  kExtra,     // Only the target has the row, or the target has more copies of it.
  kChanged,   // Some columns differ.
  kChanging,  // No verdict: what differed kept changing on the source.
};

// KeyReport describes one row that differs.
struct KeyReport {
  struct Counts {
    uint64_t source = 0;
    uint64_t target = 0;
  };

  Finding finding = Finding::kChanged;
  std::string packed_key;
  std::vector<std::string> key;      // Each part as text.
  std::vector<std::string> columns;  // For kChanged and kChanging.
  bool lag_ruled_out = false;
  // Set for a row without a key. Its digest is not shown, since that could reveal short values.
  std::optional<Counts> counts;
  bool is_history = false;  // It is a past version in a system-versioned table.
};

struct TableReport {
  tsdb::TableName source;
  tsdb::TableName target;
  std::vector<std::string> problems;  // What kept the table or a column from being compared.
  std::vector<std::string> key_columns;
  bool is_repaired_whole = false;  // Its rows cannot be sent again one by one.
  uint64_t rows = 0;               // How many of the source's rows were compared.
  std::vector<KeyReport> differences;
  bool is_cut_short = false;        // More rows differ than are listed.
  std::vector<KeyReport> changing;  // The first few.
  uint64_t changing_count = 0;

  bool passes() const { return problems.empty() && differences.empty() && !is_cut_short; }
};

// Report holds the result of `millrace verify`, and prints it as text or JSON.
struct Report {
  std::vector<TableReport> tables;
  std::string position;   // How the target's position is read: "apply", "replica" or "none".
  std::string lag_doubt;  // Why lag was not ruled out for some difference; else empty.
  size_t most_keys = 0;

  bool passes() const;
  std::vector<std::string> Lines() const;
  std::string Json() const;
};

}  // namespace millrace::verify
