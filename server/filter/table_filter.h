#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

namespace millrace::filter {

// Canal's comma list of patterns for "schema.table". Cheap to copy; safe to share between threads.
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
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// Which tables a consumer gets.
struct TableFilter {
  TablePatterns white;  // Empty allows all.
  TablePatterns black;
  TablePatterns subscription;  // Narrows the other two; empty allows all.
  TablePatterns own;           // Millrace's own tables, which are never delivered.
  // Set where a list has single backslashes; see as_typed.h.
  std::optional<TablePatterns> white_as_typed;
  std::optional<TablePatterns> black_as_typed;

  // Takes the two lists as typed; an empty one has no other reading. Throws kInvalid.
  void SetAsTyped(std::string_view white_list, std::string_view black_list);
  // Throws kInvalid if the lists as typed give the other answer.
  bool Allows(std::string_view database, std::string_view table) const;
};

}  // namespace millrace::filter
