#pragma once

#include <string_view>

namespace millrace::filter {

// Canal's comma list of patterns for "schema.table". Cheap to copy; safe to share between threads.
class TablePatterns {
 public:
  TablePatterns() = default;
  // Throws kInvalid, naming the pattern that is wrong.
  explicit TablePatterns(std::string_view list);

  bool empty() const;
  // False if the list is empty. Throws kRefused if matching exceeds its limit of work.
  bool Matches(std::string_view database, std::string_view table) const;
};

// Which tables a consumer gets.
struct TableFilter {
  TablePatterns white;  // Empty allows all.
  TablePatterns black;
  TablePatterns subscription;  // Narrows the other two; empty allows all.

  bool Allows(std::string_view database, std::string_view table) const;
};

}  // namespace millrace::filter
