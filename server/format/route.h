#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace::format {

// Where the changes of one table go.
struct Route {
  std::string topic;
  uint32_t partitions = 1;
  uint32_t of_statements = 0;  // The partition of what has no rows.
  // Without `by_row`, all rows have the hash `seed`, or else go where statements do.
  std::optional<int32_t> seed;
  bool by_row = false;
  std::vector<std::string> columns;  // With their case folded; empty for the primary key.

  bool Hashes(std::string_view column, bool is_key) const;
  uint32_t PartitionOf(int32_t hash) const {
    return static_cast<uint32_t>(std::abs(int64_t{hash}) % partitions);
  }
  uint32_t OfAllRows() const { return seed ? PartitionOf(*seed) : of_statements; }
  bool operator==(const Route&) const = default;
};

// Java's String.hashCode of UTF-8 text.
int32_t JavaHash(std::string_view text);

// Hashes a column's values by the text that Canal gives for them, where ours is another.
class ValueHasher {
 public:
  explicit ValueHasher(std::string_view mysql_type);

  int32_t operator()(std::string_view text) const;

 private:
  enum class Kind { kPlain, kDecimal, kPadded } kind_ = Kind::kPlain;
};

}  // namespace millrace::format
