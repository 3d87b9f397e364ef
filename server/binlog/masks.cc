#include "server/binlog/masks.h"

#include <algorithm>

#include "proto/error.h"
#include "proto/text.h"
#include "tsdb/fold_case.h"
#include "tsdb/lexer.h"
#include "tsdb/parsed_statement.h"

namespace millrace::binlog {
namespace {

constexpr size_t kShortestSecret = 16;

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
  const auto size = ParseInteger<uint16_t>(
      is_prefix ? Trim(text.substr(kOpening.size(), text.size() - kOpening.size() - 1)) : "");
  if (!size) Fail(ErrorKind::kInvalid, "the mask '{}' is not null, hash or prefix(N)", text);
  return {MaskKind::kPrefix, *size};
}

// A pattern or a quoted name would match nothing, and so mask nothing.
bool IsExactName(std::string_view name) {
  return !name.empty() && Trim(name) == name && name.find_first_of("*%\\`'\":;") == name.npos;
}

// U+0300 to U+036F, or a kana's voicing mark. MySQL takes "e" with one and "é" for different names.
bool HasCombiningMark(std::string_view text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if ((text >= "\u0300" && text < "\u0370") || (text >= "\u3099" && text < "\u309b")) return true;
  }
  return false;
}

// From the tokens too, so that a statement which the model does not understand counts.
std::vector<std::pair<std::string, std::string>> RenamedColumns(const tsdb::Statement& statement,
                                                                const tsdb::TableChange& change) {
  std::vector<tsdb::Token> tokens;
  const auto is = [](const tsdb::Token& token, std::string_view word) {
    return token.kind == tsdb::TokenKind::kWord && EqualsIgnoringCase(token.text, word);
  };
  tsdb::Lexer lexer(statement);
  for (tsdb::Token token = lexer.Next(); token.kind != tsdb::TokenKind::kEnd;
       token = lexer.Next()) {
    if (!is(token, "COLUMN") && !is(token, "IF") && !is(token, "EXISTS") && !is(token, "TO"))
      tokens.push_back(std::move(token));
  }
  std::vector<std::pair<std::string, std::string>> renames;
  for (const tsdb::ColumnClause& clause : change.columns) {
    if (!clause.old_name.empty())
      renames.emplace_back(clause.old_name, clause.definition.column.name);
  }
  for (const tsdb::ColumnRemoval& removal : change.removals) {
    if (!removal.new_name.empty()) renames.emplace_back(removal.name, removal.new_name);
  }
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (is(tokens[i], "CHANGE") || is(tokens[i], "RENAME"))
      renames.emplace_back(tokens[i + 1].text, tokens[i + 2].text);
  }
  return renames;
}

// pt-online-schema-change and gh-ost copy a table's rows into one of such a name.
std::optional<tsdb::TableName> OriginalOf(const tsdb::TableName& copy, size_t underscores) {
  const std::string& name = copy.table;
  constexpr size_t kSuffix = 4;
  if (name.size() <= underscores + kSuffix || name.find_first_not_of('_') < underscores ||
      (!name.ends_with("_new") && !name.ends_with("_gho"))) {
    return std::nullopt;
  }
  return tsdb::TableName{copy.database,
                         name.substr(underscores, name.size() - underscores - kSuffix)};
}

}  // namespace

Masks::Masks(std::string_view rules, const std::string& secret) {
  for (const std::string_view item : SplitList(rules, ',')) {
    if (HasCombiningMark(item)) {
      Fail(ErrorKind::kInvalid,
           "the item '{}' of millrace.instance.mask has an accent as a character of its own; type "
           "it composed (Unicode NFC)",
           item);
    }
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
      heirs_[name].insert(name);
    }
  }
}

std::string Masks::NameOf(const tsdb::TableName& table, std::string_view column) {
  return tsdb::FoldCase(fmt::format("{}.{}:{}", table.database, table.table, column));
}

std::optional<rows::Mask> Masks::Of(const tsdb::TableName& table, std::string_view column) const {
  if (empty()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto found = heirs_.find(NameOf(table, column));
  std::optional<rows::Mask> strictest;
  if (found == heirs_.end()) return strictest;
  for (const std::string& name : found->second) {
    const auto rule = rules_.find(name);
    if (rule != rules_.end() && (!strictest || rule->second < *strictest)) strictest = rule->second;
  }
  return strictest;
}

bool Masks::Concerns(const tsdb::TableName& table) const {
  if (empty()) return false;
  const std::string prefix = NameOf(table, "");
  const auto is_configured = [this](const std::string& name) { return rules_.contains(name); };
  const std::lock_guard lock(mutex_);
  for (auto each = heirs_.lower_bound(prefix);
       each != heirs_.end() && each->first.starts_with(prefix); ++each) {
    if (std::ranges::any_of(each->second, is_configured)) return true;
  }
  return false;
}

std::vector<std::string> Masks::Unmatched(const std::set<std::string>& names) const {
  std::set<std::string> matched;
  for (const auto& [name, origins] : heirs()) {
    if (names.contains(name)) matched.insert(origins.begin(), origins.end());
  }
  std::vector<std::string> unmatched;
  for (const auto& [name, mask] : rules_) {
    if (!matched.contains(name)) unmatched.push_back(name);
  }
  return unmatched;
}

void Masks::Follow(const tsdb::Statement& statement) {
  if (empty()) return;
  const tsdb::ParsedStatement parsed = tsdb::Parse(statement);
  const std::vector<tsdb::TableName>& tables = parsed.summary.tables;
  const tsdb::StatementKind kind = parsed.summary.kind;
  const std::lock_guard lock(mutex_);
  if (kind == tsdb::StatementKind::kDropTable || tables.empty()) return;
  if (kind == tsdb::StatementKind::kCreateTable) {
    if (parsed.like) CopyTable(*parsed.like, tables[0]);
    for (size_t underscores = 1; const auto original = OriginalOf(tables[0], underscores);
         ++underscores)
      CopyTable(*original, tables[0]);
    return;
  }
  Heirs renamed;  // The renames of one statement happen at once.
  for (const auto& [from, to] : RenamedColumns(statement, parsed.change)) {
    for (const tsdb::TableName& table : tables) {
      if (const auto found = heirs_.find(NameOf(table, from)); found != heirs_.end())
        renamed[NameOf(table, to)].insert(found->second.begin(), found->second.end());
    }
  }
  Merge(renamed);
  if (parsed.problem.empty() && !parsed.renames.empty()) {
    for (const auto& [from, to] : parsed.renames) CopyTable(from, to);
    return;
  }
  for (const tsdb::TableName& from : tables) {  // Rows may pass between any of them.
    for (const tsdb::TableName& to : tables) CopyTable(from, to);
  }
}

void Masks::CopyTable(const tsdb::TableName& from, const tsdb::TableName& to) {
  const std::string prefix = NameOf(from, "");
  Heirs copied;
  for (auto each = heirs_.lower_bound(prefix);
       each != heirs_.end() && each->first.starts_with(prefix); ++each) {
    copied[NameOf(to, each->first.substr(prefix.size()))] = each->second;
  }
  Merge(copied);
}

void Masks::Merge(const Heirs& heirs) {
  for (const auto& [name, origins] : heirs) heirs_[name].insert(origins.begin(), origins.end());
}

Masks::Heirs Masks::heirs() const {
  const std::lock_guard lock(mutex_);
  return heirs_;
}

void Masks::Adopt(const Heirs& heirs) {
  const std::lock_guard lock(mutex_);
  Merge(heirs);
}

}  // namespace millrace::binlog
