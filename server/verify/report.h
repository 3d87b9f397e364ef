#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tsdb/table.h"

namespace millrace::verify {

enum class Finding {
  kMissing,   // Only the source has the row.
  kExtra,     // Only the target has.
  kChanged,   // Some columns differ.
  kChanging,  // No verdict: what differed kept changing on the source.
};

struct KeyReport {
  Finding finding = Finding::kChanged;
  std::string packed_key;
  std::vector<std::string> key;      // As text, by part.
  std::vector<std::string> columns;  // For kChanged and kChanging.
  bool lag_ruled_out = false;
};

struct TableReport {
  tsdb::TableName source;
  tsdb::TableName target;
  std::vector<std::string> problems;  // What kept the table or a column from being compared.
  std::vector<std::string> key_columns;
  uint64_t rows = 0;  // Of the source, as far as it was compared.
  std::vector<KeyReport> differences;
  bool is_cut_short = false;        // More rows differ than are listed.
  std::vector<KeyReport> changing;  // The first few.
  uint64_t changing_count = 0;

  bool passes() const { return problems.empty() && differences.empty() && !is_cut_short; }
};

struct Report {
  std::vector<TableReport> tables;
  std::string position;   // What tells how far the target is: "apply", "replica" or "none".
  std::string lag_doubt;  // Why lag was not ruled out for some difference; else empty.
  size_t most_keys = 0;

  bool passes() const;
  std::vector<std::string> Lines() const;
  std::string Json() const;
};

}  // namespace millrace::verify
