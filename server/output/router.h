#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/config/mq_settings.h"
#include "server/filter/regex.h"
#include "server/format/route.h"

namespace millrace::output {

// Router chooses a table's topic and partitions by Canal's rules. The publisher shares it with its
// encoders. It is immutable, so any thread may call it. The constructor throws kInvalid for a bad
// rule. Of throws as RequireOneReading does, and kRefused if a table has no topic.
class Router {
 public:
  Router(const config::RoutingSettings& settings, bool has_partitions);

  format::Route Of(const std::string& database, const std::string& table) const;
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

  static Rule ParseTopic(std::string_view rule);
  static Rule ParseCount(std::string_view rule);
  static Rule ParseHash(std::string_view rule);
  static std::vector<Rule> ParseList(const config::Value& list, Rule (*parse)(std::string_view));
  std::string TopicOf(const Rules& rules, const std::string& database,
                      const std::string& table) const;
  format::Route RouteBy(const Rules& rules, const std::string& database,
                        const std::string& table) const;

  const config::RoutingSettings settings_;
  const bool has_partitions_;
  const Rules rules_;
  std::optional<Rules> as_typed_;
};

// Router::RequireOneReading for these settings; null if they have no single backslash.
std::function<void(const std::string& database, const std::string& table)> RouteCheckOf(
    const config::MqSettings& settings);

}  // namespace millrace::output
