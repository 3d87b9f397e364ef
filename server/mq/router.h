#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/config/mq_settings.h"
#include "server/filter/regex.h"

namespace millrace::mq {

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

// Canal's rules for topics and partitions. Any thread may call.
class Router {
 public:
  // Throws kInvalid.
  Router(const config::RoutingSettings& settings, bool has_partitions);

  Route Of(const std::string& database, const std::string& table) const;
  // Throws kInvalid if the rules as typed give the table another route; see filter/as_typed.h.
  void RequireOneReading(const std::string& database, const std::string& table) const;

 private:
  struct Rule {
    explicit Rule(std::string_view pattern, std::string_view then);
    bool Matches(std::string_view name) const;

    std::optional<filter::Regex> regex;
    std::string literal;  // With its case folded.
    bool names_a_table;
    std::string outcome;
  };

  struct Rules {
    std::vector<Rule> topics;
    std::vector<Rule> counts;
    std::vector<Rule> hashes;
  };

  static std::vector<Rule> ParseTopics(const config::Value& list);
  static std::vector<Rule> ParseCounts(const config::Value& list);
  static std::vector<Rule> ParseHashes(const config::Value& list);
  std::string TopicOf(const Rules& rules, const std::string& database,
                      const std::string& table) const;
  Route RouteBy(const Rules& rules, const std::string& database, const std::string& table) const;

  const config::RoutingSettings settings_;
  const bool has_partitions_;
  const Rules rules_;
  std::optional<Rules> as_typed_;
};

// Router::RequireOneReading for these settings; null if they have no single backslash.
std::function<void(const std::string& database, const std::string& table)> RouteCheckOf(
    const config::MqSettings& settings);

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

}  // namespace millrace::mq
