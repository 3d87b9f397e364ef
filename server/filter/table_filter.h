#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace millrace::filter {

class Regex;

// TablePatterns is Canal's comma-separated list of patterns for "schema.table". It is an immutable
// value that is cheap to copy, and any thread may use it.
class TablePatterns {
 public:
  static constexpr size_t kMaxBytes = size_t{256} * 1024;

  TablePatterns() = default;
  // Throws kInvalid, naming the pattern that is wrong.
  explicit TablePatterns(std::string_view list);

  bool empty() const { return compiled_ == nullptr; }
  // False if the list is empty. Throws kRefused if matching exceeds its limit of work.
  bool Matches(std::string_view database, std::string_view table) const;

 private:
  std::shared_ptr<const std::vector<Regex>> compiled_;
};

// TableFilter decides which tables a consumer gets.
struct TableFilter {
  TablePatterns white;  // Empty allows all.
  TablePatterns black;
  TablePatterns subscription;  // Narrows the other two; empty allows all.
  TablePatterns own;           // Millrace's own tables, which are never delivered.
  // Set where a list has single backslashes; see as_typed.h.
  std::optional<TablePatterns> white_as_typed;
  std::optional<TablePatterns> black_as_typed;

  // Sets those two. Pass an empty list if it has no single backslash. Throws kInvalid.
  void SetAsTyped(std::string_view white_list, std::string_view black_list);
  // Throws kInvalid if the answer depends on how single backslashes are read.
  bool Allows(std::string_view database, std::string_view table) const;
};

}  // namespace millrace::filter
