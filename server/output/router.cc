#include "server/output/router.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "server/filter/as_typed.h"

namespace millrace::output {
namespace {

constexpr uint32_t kMostMatchSteps = 2'000'000;
constexpr size_t kNone = std::string_view::npos;

// In Canal a pattern with a blank around it never matches. Neither meaning is safe to assume: one
// ignores a rule, and the other moves a table's rows away from its consumers.
std::string_view RequireTrimmed(std::string_view part) {
  if (Trim(part) == part) return part;
  Fail(ErrorKind::kInvalid,
       "'{}' has a blank around it, so Canal ignores it; remove the blank to make it count, or the "
       "rule to keep what Canal did",
       part);
}

bool HasSingleBackslash(const config::RoutingSettings& settings) {
  return !settings.dynamic_topic_as_typed.empty() || !settings.partition_hash_as_typed.empty() ||
         !settings.partition_counts_as_typed.empty();
}

std::string HashedBy(const format::Route& route) {
  if (!route.seed) return "nothing";
  if (!route.by_row) return "its name";
  return route.columns.empty() ? "its primary key" : filter::LowerCase(Join(route.columns, "^"));
}

}  // namespace

Router::Rule::Rule(std::string_view pattern, std::string_view then)
    : names_a_table(pattern.find(R"(\.)") != kNone), outcome(then) {
  if (pattern.find_first_of(R"(*?+|(){}[]\$^)") != kNone) {
    regex.emplace(pattern);
  } else {
    literal = filter::FoldCase(pattern);
  }
}

bool Router::Rule::Matches(std::string_view name) const {
  return regex ? regex->Matches(filter::RepairUtf8(name), kMostMatchSteps)
               : filter::FoldCase(name) == literal;
}

Router::Rule Router::ParseTopic(std::string_view rule) {
  const size_t colon = rule.find(':');
  if (colon == kNone) return Rule(RequireTrimmed(rule), "");
  return Rule(Trim(rule.substr(colon + 1)), Trim(rule.substr(0, colon)));
}

Router::Rule Router::ParseCount(std::string_view rule) {
  const size_t colon = rule.rfind(':');
  if (colon == kNone || NumberOrZero<int32_t>(rule.substr(colon + 1)) < 1)
    Fail(ErrorKind::kInvalid, "'{}' is not a pattern, a colon and a count", rule);
  return Rule(RequireTrimmed(rule.substr(0, colon)), rule.substr(colon + 1));
}

Router::Rule Router::ParseHash(std::string_view rule) {
  const size_t colon = rule.rfind(':');
  const std::string_view columns = colon == kNone ? "" : rule.substr(colon + 1);
  if (columns.find("^ ") != kNone || columns.find(" ^") != kNone) RequireTrimmed(" ^ ");
  return Rule(RequireTrimmed(rule.substr(0, colon)), filter::FoldCase(RequireTrimmed(columns)));
}

std::vector<Router::Rule> Router::ParseList(const config::Value& list,
                                            Rule (*parse)(std::string_view)) {
  return list.As([parse](std::string_view rest) {
    std::vector<Rule> rules;
    while (!rest.empty()) {
      const std::string_view rule = rest.substr(0, rest.find_first_of(",;"));
      rest.remove_prefix(std::min(rest.size(), rule.size() + 1));
      if (!Trim(rule).empty()) rules.push_back(parse(rule));
    }
    return rules;
  });
}

Router::Router(const config::RoutingSettings& settings, bool has_partitions)
    : settings_(settings),
      has_partitions_(has_partitions),
      rules_{ParseList(settings.dynamic_topic, ParseTopic),
             ParseList(settings.partition_counts, ParseCount),
             ParseList(settings.partition_hash, ParseHash)} {
  if (!HasSingleBackslash(settings)) return;
  const auto parse_typed = [](const auto& parse, config::Value list, const std::string& typed) {
    if (typed.empty()) return ParseList(list, parse);
    list.text = typed;
    std::vector<Rule> rules =
        filter::CompileAsTyped(list.key, [&] { return ParseList(list, parse); });
    // A topic or a column is no pattern, so "\$pk\$" has only one meaning.
    for (Rule& rule : rules) std::erase(rule.outcome, '\\');
    return rules;
  };
  as_typed_ = {
      parse_typed(ParseTopic, settings.dynamic_topic, settings.dynamic_topic_as_typed),
      parse_typed(ParseCount, settings.partition_counts, settings.partition_counts_as_typed),
      parse_typed(ParseHash, settings.partition_hash, settings.partition_hash_as_typed)};
}

std::string Router::TopicOf(const Rules& rules, const std::string& database,
                            const std::string& table) const {
  if (database.empty() || table.empty()) return settings_.topic.text;
  for (const bool by_table : {true, false}) {
    const std::string subject = by_table ? database + "." + table : database;
    for (const Rule& rule : rules.topics) {
      if ((!rule.regex || rule.names_a_table == by_table) && rule.Matches(subject))
        return rule.outcome.empty() ? filter::LowerCase(subject) : rule.outcome;
    }
  }
  return settings_.topic.text;
}

format::Route Router::RouteBy(const Rules& rules, const std::string& database,
                              const std::string& table) const {
  format::Route route{TopicOf(rules, database, table), settings_.partitions};
  if (!rules.topics.empty()) std::ranges::replace(route.topic, '.', '_');
  if (!has_partitions_) return route;
  if (rules.hashes.empty()) route.of_statements = settings_.partition;
  const auto first_for = [](const std::vector<Rule>& list, const std::string& name) {
    return std::ranges::find_if(list, [&name](const Rule& rule) { return rule.Matches(name); });
  };
  if (const auto count = first_for(rules.counts, route.topic); count != rules.counts.end()) {
    route.partitions = *ParseNumber<uint32_t>(count->outcome);
  }
  const auto hash = first_for(rules.hashes, database + "." + table);
  if (hash == rules.hashes.end()) return route;
  route.by_row = !hash->outcome.empty();
  route.seed = !route.by_row               ? format::JavaHash(table)
               : settings_.hashes_database ? format::JavaHash(database)
                                           : 0;
  if (hash->outcome != filter::FoldCase("$pk$")) {
    for (const std::string_view name : SplitList(hash->outcome, '^'))
      route.columns.emplace_back(name);
  }
  return route;
}

void Router::RequireOneReading(const std::string& database, const std::string& table) const {
  // A change without a table has no rows to hash, and goes to the same topic in both readings.
  if (!as_typed_ || database.empty() || table.empty()) return;
  const format::Route typed = RouteBy(*as_typed_, database, table);
  const format::Route java = RouteBy(rules_, database, table);
  if (typed == java) return;
  const std::string name = database + "." + table;
  if (typed.topic != java.topic) {
    filter::FailOnBackslash("canal.mq.dynamicTopic",
                            fmt::format("sends {} to the topic '{}'", name, typed.topic),
                            fmt::format("sends that table to '{}'", java.topic));
  }
  if (typed.partitions != java.partitions) {
    filter::FailOnBackslash(
        "canal.mq.dynamicTopicPartitionNum",
        fmt::format("gives the topic of {} {}", name, Counted(typed.partitions, "partition")),
        fmt::format("gives it {}", java.partitions));
  }
  filter::FailOnBackslash("canal.mq.partitionHash",
                          fmt::format("hashes {} by {}", name, HashedBy(typed)),
                          fmt::format("hashes that table by {}", HashedBy(java)));
}

format::Route Router::Of(const std::string& database, const std::string& table) const {
  RequireOneReading(database, table);
  format::Route route = RouteBy(rules_, database, table);
  if (has_partitions_ && route.topic.empty()) {
    Fail(ErrorKind::kRefused, "no rule of canal.mq.dynamicTopic fits '{}.{}'; set canal.mq.topic",
         database, table);
  }
  return route;
}

std::function<void(const std::string&, const std::string&)> RouteCheckOf(
    const config::MqSettings& settings) {
  if (!HasSingleBackslash(settings.routing)) return nullptr;
  return std::bind_front(
      &Router::RequireOneReading,
      std::make_shared<Router>(settings.routing, settings.mode != config::ServerMode::kRabbitMq));
}

}  // namespace millrace::output
