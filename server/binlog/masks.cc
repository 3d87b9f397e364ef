#include "server/binlog/masks.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "tsdb/fold_case.h"
#include "tsdb/lexer.h"
#include "tsdb/parsed_statement.h"

namespace millrace::binlog {
namespace {

constexpr size_t kShortestSecret = 16;
constexpr uint32_t kLatestVersion = 999'999;

// The lineage holds two more kinds of facts, since every release stores and merges it as a whole.
// First, this key, which is no column's name, lists the rules that have ever matched a column.
constexpr const char* kMatched = "matched";
// Second, this prefix, which no rule has, marks a column that is computed from the rule's column.
constexpr std::string_view kComputedFrom = "computed:";

std::string RuleOf(const std::string& origin) {
  return origin.substr(origin.starts_with(kComputedFrom) ? kComputedFrom.size() : 0);
}

rows::Mask ParseMask(std::string_view text, const std::string& secret) {
  using MaskKind = rows::Mask::Kind;
  const std::string kind = ToLower(text);
  if (kind == "null") return {MaskKind::kNull};
  if (kind == "hash") {
    if (secret.size() < kShortestSecret) {
      Fail(ErrorKind::kInvalid,
           "a hash needs a millrace.instance.mask.secret of {} characters or more, or values could "
           "be guessed",
           kShortestSecret);
    }
    return {MaskKind::kHash, 0, secret};
  }
  constexpr std::string_view kOpening = "prefix(";
  const bool is_prefix = kind.starts_with(kOpening) && kind.ends_with(')');
  const auto size = ParseNumber<uint16_t>(
      is_prefix ? Trim(text.substr(kOpening.size(), text.size() - kOpening.size() - 1)) : "");
  if (!size) Fail(ErrorKind::kInvalid, "the mask '{}' is not null, hash or prefix(N)", text);
  return {MaskKind::kPrefix, *size};
}

// A pattern or a quoted name would match nothing, and so mask nothing.
bool IsExactName(std::string_view name) {
  return !name.empty() && Trim(name) == name && name.find_first_of("*%\\`'\":;") == name.npos;
}

}  // namespace

Masks::Masks(std::string_view rules, const std::string& secret, std::string_view future_tables) {
  for (const std::string_view item : SplitList(rules, ',')) {
    const size_t colon = item.find(':');
    const std::string_view table = Trim(item.substr(0, colon));
    const std::vector<std::string_view> columns =
        SplitList(colon == std::string_view::npos ? "" : item.substr(colon + 1), '/');
    const size_t dot = table.find('.');
    if (columns.empty() || dot == std::string_view::npos || !IsExactName(table.substr(0, dot)) ||
        !IsExactName(table.substr(dot + 1))) {
      Fail(ErrorKind::kInvalid,
           "the item '{}' of millrace.instance.mask is not schema.table:column=mask/column=mask, "
           "with exact names",
           item);
    }
    for (const std::string_view column : columns) {
      const size_t equals = column.find('=');
      if (equals == std::string_view::npos)
        Fail(ErrorKind::kInvalid, "'{}' in millrace.instance.mask lacks =null, =hash or =prefix(N)",
             column);
      const std::string_view column_name = Trim(column.substr(0, equals));
      if (!IsExactName(column_name)) {
        Fail(ErrorKind::kInvalid,
             "'{}' in millrace.instance.mask needs one column's exact name, without quotes",
             column);
      }
      const std::string name = tsdb::FoldCase(fmt::format("{}:{}", table, column_name));
      if (!rules_.emplace(name, ParseMask(Trim(column.substr(equals + 1)), secret)).second) {
        Fail(ErrorKind::kInvalid, "millrace.instance.mask names {} twice", name);
      }
      lineage_[name].insert(name);
      required_.insert(name);
    }
  }
  for (const std::string_view table : SplitList(future_tables, ',')) {
    const std::string prefix = tsdb::FoldCase(table) + ":";
    const auto rule = rules_.lower_bound(prefix);
    if (rule == rules_.end() || !rule->first.starts_with(prefix)) {
      Fail(ErrorKind::kInvalid,
           "'{}' in millrace.instance.mask.future is not a schema.table of millrace.instance.mask",
           table);
    }
    std::erase_if(required_, [&](const std::string& name) { return name.starts_with(prefix); });
  }
}

Masks::Rules Masks::RulesOf(const std::string& name) const {
  Rules rules;
  if (const auto found = lineage_.find(name); found != lineage_.end()) rules = found->second;
  std::erase_if(rules, [this](const std::string& rule) { return !rules_.contains(rule); });
  return rules;
}

Masks::Rules Masks::RulesOf(const tsdb::TableName& table) const {
  Rules rules;
  for (const auto& [name, origins] : LineageOf(lineage_, table)) rules.merge(RulesOf(name));
  return rules;
}

std::optional<rows::Mask> Masks::Of(const tsdb::TableName& table, std::string_view column) const {
  if (empty()) return std::nullopt;
  const MutexLock lock(mutex_);
  const auto found = lineage_.find(MaskedName(table, column));
  std::optional<rows::Mask> strictest;
  if (found == lineage_.end()) return strictest;
  bool is_computed = false;
  for (const std::string& origin : found->second) {
    is_computed |= rules_.contains(RuleOf(origin)) && origin.starts_with(kComputedFrom);
    const auto rule = rules_.find(origin);
    if (rule != rules_.end() && (!strictest || rule->second < *strictest)) strictest = rule->second;
  }
  // A prefix of REVERSE(a), or a hash of LEFT(a, 1), would show what the mask of `a` hides. So a
  // computed column becomes NULL, unless a rule of its own asks for a hash.
  if (is_computed && (!strictest || strictest->kind != rows::Mask::Kind::kHash))
    return rows::Mask{rows::Mask::Kind::kNull};
  return strictest;
}

bool Masks::Concerns(const tsdb::TableName& table) const {
  if (empty()) return false;
  const MutexLock lock(mutex_);
  for (const auto& [name, origins] : LineageOf(lineage_, table)) {
    for (const std::string& origin : origins) {
      if (rules_.contains(RuleOf(origin))) return true;
    }
  }
  return false;
}

std::set<std::string> Masks::TableNames() const {
  std::set<std::string> names;
  for (const auto& [name, origins] : lineage_) {
    if (name == kMatched || RulesOf(name).empty()) continue;
    const size_t start = name.find('.') + 1;
    names.insert(name.substr(start, name.find(':', start) - start));
  }
  return names;
}

bool Masks::IsNamedIn(const std::string& sql) const try {
  if (empty()) return false;
  MutexLock lock(mutex_);
  if (!table_names_) table_names_ = std::make_shared<std::set<std::string>>(TableNames());
  const std::shared_ptr<const std::set<std::string>> names = table_names_;
  lock.unlock();
  // Versioned comments count as code, and strings as names, since the session may have ANSI_QUOTES.
  const tsdb::Statement statement{.sql = sql, .server_version = kLatestVersion};
  tsdb::Lexer lexer(statement);
  while (const tsdb::Token token = lexer.Next()) {
    if (token.kind != tsdb::TokenKind::kSymbol && names->contains(tsdb::FoldCase(token.text)))
      return true;
  }
  return false;
} catch (const Error&) {
  return true;  // The text is cut off, or was written under another sql_mode.
}

void Masks::Note(const tsdb::TableName& table, std::span<const tsdb::Column> columns) {
  if (!Concerns(table)) return;
  const MutexLock lock(mutex_);
  NoteColumns(table, columns);
}

void Masks::NoteColumns(const tsdb::TableName& table, std::span<const tsdb::Column> columns) {
  for (const tsdb::Column& column : columns) {
    for (const std::string& rule : RulesOf(MaskedName(table, column.name)))
      lineage_[kMatched].insert(rule);
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (const tsdb::Column& column : columns) {
      for (const std::string& input : column.inputs) {
        const auto found = lineage_.find(MaskedName(table, input));
        const std::string name = MaskedName(table, column.name);
        if (found == lineage_.end() || found->first == name) continue;
        for (const std::string& origin : found->second)
          grew |= lineage_[name].insert(std::string(kComputedFrom) + RuleOf(origin)).second;
      }
    }
  }
}

Masks::Rules Masks::AbsentFrom(std::span<const std::shared_ptr<const tsdb::Table>> tables) const {
  Rules absent;
  for (const auto& [rule, mask] : rules_) absent.insert(rule);
  const MutexLock lock(mutex_);
  for (const auto& table : tables) {
    for (const tsdb::Column& column : table->columns) {
      for (const std::string& rule : RulesOf(MaskedName(table->name, column.name)))
        absent.erase(rule);
    }
  }
  return absent;
}

void Masks::FailIfUnmatched(Rules rules) const {
  if (const auto matched = lineage_.find(kMatched); matched != lineage_.end())
    std::erase_if(rules, [&](const std::string& rule) { return matched->second.contains(rule); });
  if (rules.empty()) return;
  Fail(ErrorKind::kInvalid,
       "the source has no column {}; a misspelt rule would let values out unmasked, so correct or "
       "remove it in millrace.instance.mask. If the whole table is yet to be created, list it in "
       "millrace.instance.mask.future; if the account cannot see the table, grant it SELECT",
       Join({rules.begin(), rules.end()}, ", "));
}

bool Masks::AllHaveMatched() const {
  const MutexLock lock(mutex_);
  return RulesOf(kMatched).size() == rules_.size();
}

void Masks::RequireMatched(const tsdb::TableName& table) const {
  if (empty()) return;
  const MutexLock lock(mutex_);
  FailIfUnmatched(RulesOf(table));
}

void Masks::RequireAllMatched(std::span<const std::shared_ptr<const tsdb::Table>> existing) const {
  const MutexLock lock(mutex_);
  Rules due = required_;
  for (const auto& table : existing) due.merge(RulesOf(table->name));
  FailIfUnmatched(std::move(due));
}

void Masks::Follow(const tsdb::Statement& statement) {
  if (empty()) return;
  const tsdb::ParsedStatement parsed = tsdb::Parse(statement);
  const MutexLock lock(mutex_);
  AddLaterNames(lineage_, statement, parsed);
  table_names_.reset();
  if (!parsed.problem.empty()) return;
  // Note the columns now: one may be dropped, or lose its expression, before any row shows it.
  std::vector<tsdb::Column> defined;
  defined.reserve(parsed.change.columns.size());
  for (const tsdb::ColumnClause& clause : parsed.change.columns)
    defined.push_back(clause.definition.column);
  for (const tsdb::TableName& table : parsed.summary.tables) NoteColumns(table, defined);
}

void Masks::FollowBack(const Rules& rules, std::span<const tsdb::Statement> statements) {
  MaskLineage earlier = lineage();
  for (auto& [name, origins] : earlier)
    std::erase_if(origins, [&](const std::string& origin) { return !rules.contains(origin); });
  std::erase_if(earlier, [](const auto& entry) { return entry.second.empty(); });
  for (auto statement = statements.rbegin(); statement != statements.rend(); ++statement)
    AddEarlierNames(earlier, *statement, tsdb::Parse(*statement));
  Adopt(earlier);
}

MaskLineage Masks::lineage() const {
  const MutexLock lock(mutex_);
  return lineage_;
}

void Masks::Adopt(const MaskLineage& lineage) {
  const MutexLock lock(mutex_);
  MergeLineage(lineage_, lineage);
  table_names_.reset();
}

}  // namespace millrace::binlog
