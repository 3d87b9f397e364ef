#include "server/mq/router.h"

#include <algorithm>
#include <bit>

#include "proto/text.h"

namespace millrace::mq {
namespace {

constexpr uint32_t kMostMatchSteps = 2'000'000;
constexpr size_t kNone = std::string_view::npos;

// In Canal a pattern with a blank around it never matches. Neither meaning is safe to assume: one
// ignores a rule, and the other moves a table's rows away from its consumers.
std::string_view Tight(std::string_view part) {
  if (Trim(part) == part) return part;
  Fail(ErrorKind::kInvalid,
       "'{}' has a blank around it, so Canal ignores it; remove the blank to make it count, or the "
       "rule to keep what Canal did",
       part);
}

template <typename Add>
void ForEachRule(const config::Value& list, const Add& add) {
  list.As([&](std::string_view rest) {
    while (!rest.empty()) {
      const std::string_view rule = rest.substr(0, rest.find_first_of(",;"));
      rest.remove_prefix(std::min(rest.size(), rule.size() + 1));
      if (!Trim(rule).empty()) add(rule);
    }
  });
}

}  // namespace

bool Route::Hashes(std::string_view column, bool is_key) const {
  return columns.empty() ? is_key : std::ranges::count(columns, filter::FoldCase(column)) > 0;
}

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

Router::Router(const config::RoutingSettings& settings, bool has_partitions)
    : settings_(settings), has_partitions_(has_partitions) {
  ForEachRule(settings.dynamic_topic, [this](std::string_view rule) {
    if (const size_t colon = rule.find(':'); colon != kNone) {
      topics_.emplace_back(Trim(rule.substr(colon + 1)), Trim(rule.substr(0, colon)));
    } else {
      topics_.emplace_back(Tight(rule), "");
    }
  });
  ForEachRule(settings.partition_counts, [this](std::string_view rule) {
    const size_t colon = rule.rfind(':');
    if (colon == kNone || ParseInteger<int32_t>(rule.substr(colon + 1)).value_or(0) < 1)
      Fail(ErrorKind::kInvalid, "'{}' is not a pattern, a colon and a count", rule);
    counts_.emplace_back(Tight(rule.substr(0, colon)), rule.substr(colon + 1));
  });
  ForEachRule(settings.partition_hash, [this](std::string_view rule) {
    const size_t colon = rule.rfind(':');
    const std::string_view columns = colon == kNone ? "" : rule.substr(colon + 1);
    if (columns.find("^ ") != kNone || columns.find(" ^") != kNone) Tight(" ^ ");
    hashes_.emplace_back(Tight(rule.substr(0, colon)), filter::FoldCase(Tight(columns)));
  });
}

std::string Router::TopicOf(const std::string& database, const std::string& table) const {
  if (database.empty() || table.empty()) return settings_.topic.text;
  for (const bool by_table : {true, false}) {
    const std::string subject = by_table ? database + "." + table : database;
    for (const Rule& rule : topics_) {
      if ((!rule.regex || rule.names_a_table == by_table) && rule.Matches(subject))
        return rule.outcome.empty() ? filter::LowerCase(subject) : rule.outcome;
    }
  }
  return settings_.topic.text;
}

Route Router::Of(const std::string& database, const std::string& table) const {
  Route route{TopicOf(database, table), settings_.partitions};
  if (!topics_.empty()) std::ranges::replace(route.topic, '.', '_');
  if (!has_partitions_) return route;
  if (route.topic.empty()) {
    Fail(ErrorKind::kRefused, "no rule of canal.mq.dynamicTopic fits '{}.{}'; set canal.mq.topic",
         database, table);
  }
  if (hashes_.empty()) route.of_statements = settings_.partition;
  const auto first_for = [](const std::vector<Rule>& rules, const std::string& name) {
    return std::ranges::find_if(rules, [&name](const Rule& rule) { return rule.Matches(name); });
  };
  if (const auto count = first_for(counts_, route.topic); count != counts_.end()) {
    route.partitions = *ParseInteger<uint32_t>(count->outcome);
  }
  const auto hash = first_for(hashes_, database + "." + table);
  if (hash == hashes_.end()) return route;
  route.by_row = !hash->outcome.empty();
  route.seed = !route.by_row ? JavaHash(table) : settings_.hashes_database ? JavaHash(database) : 0;
  if (hash->outcome != filter::FoldCase("$pk$")) {
    for (const std::string_view name : SplitList(hash->outcome, '^'))
      route.columns.emplace_back(name);
  }
  return route;
}

int32_t JavaHash(std::string_view text) {
  uint32_t hash = 0;
  for (size_t at = 0; at < text.size();) {
    uint32_t point = static_cast<uint8_t>(text[at++]);
    if (point >= 0x80) {
      int bytes = std::countl_one(static_cast<uint8_t>(point));
      for (point &= 0x7fU >> bytes; --bytes > 0 && at < text.size();)
        point = point << 6 | (text[at++] & 0x3f);
      if (point > 0xffff) {
        hash = 31 * hash + 0xd800 + ((point - 0x10000) >> 10);
        point = 0xdc00 + (point & 0x3ff);
      }
    }
    hash = 31 * hash + point;
  }
  return static_cast<int32_t>(hash);
}

ValueHasher::ValueHasher(std::string_view mysql_type) {
  const std::string type = ToLower(mysql_type.substr(0, mysql_type.find_first_of("( ")));
  if (type == "decimal" || type == "numeric" || type == "dec" || type == "fixed")
    kind_ = Kind::kDecimal;
  if (type == "binary") kind_ = Kind::kPadded;
}

int32_t ValueHasher::operator()(std::string_view text) const {
  if (kind_ == Kind::kPadded) text = text.substr(0, text.find_last_not_of('\0') + 1);
  if (const size_t point = kind_ == Kind::kDecimal ? text.find('.') : kNone; point != kNone) {
    // Canal drops the digits after the last group of nine if they are zeros, and keeps at least
    // one.
    constexpr size_t kGroup = 9;
    const size_t whole_groups = text.size() - (text.size() - point - 1) % kGroup;
    if (text.find_first_not_of('0', whole_groups) == kNone)
      text = text.substr(0, std::max(whole_groups, point + 2));
  }
  return JavaHash(text);
}

}  // namespace millrace::mq
