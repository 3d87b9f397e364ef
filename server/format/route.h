#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace millrace::format {

// Route says to which topic and partitions the changes of one table go.
struct Route {
  std::string topic;
  uint32_t partitions = 1;
  uint32_t of_statements = 0;  // The partition for statements and transaction markers.
  // With `by_row`, a row's hash is `seed` XOR the hashes of its `columns`. Otherwise all rows have
  // the hash `seed` or, if there is none, go where statements do.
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

// ValueHasher hashes a column's values as Canal does. Canal prints DECIMAL and BINARY values
// differently, so those are first trimmed to its text, and rows keep their partitions.
class ValueHasher {
 public:
  explicit ValueHasher(std::string_view mysql_type);

  int32_t operator()(std::string_view text) const;

 private:
  enum class Kind { kPlain, kDecimal, kPadded } kind_ = Kind::kPlain;
};

}  // namespace millrace::format
