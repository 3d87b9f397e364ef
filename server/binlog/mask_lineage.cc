#include "server/binlog/mask_lineage.h"

#include <fmt/core.h>

#include "base/text.h"
#include "tsdb/fold_case.h"
#include "tsdb/lexer.h"

namespace millrace::binlog {
namespace {

using ColumnRenames = std::vector<std::pair<std::string, std::string>>;

// This searches the tokens too, so that it finds renames in a statement that the parser rejects.
ColumnRenames RenamedColumns(const tsdb::Statement& statement,
                             const tsdb::ParsedStatement& parsed) {
  const tsdb::StatementKind kind = parsed.summary.kind;
  if (kind == tsdb::StatementKind::kCreateTable || kind == tsdb::StatementKind::kDropTable ||
      parsed.summary.tables.empty())
    return {};
  std::vector<tsdb::Token> tokens;
  const auto is = [](const tsdb::Token& token, std::string_view word) {
    return token.kind == tsdb::TokenKind::kWord && EqualsIgnoringCase(token.text, word);
  };
  tsdb::Lexer lexer(statement);
  while (tsdb::Token token = lexer.Next()) {
    if (!is(token, "COLUMN") && !is(token, "IF") && !is(token, "EXISTS") && !is(token, "TO"))
      tokens.push_back(std::move(token));
  }
  ColumnRenames renames;
  for (const tsdb::ColumnClause& clause : parsed.change.columns) {
    if (!clause.old_name.empty())
      renames.emplace_back(clause.old_name, clause.definition.column.name);
  }
  for (const tsdb::ColumnRemoval& removal : parsed.change.removals) {
    if (!removal.new_name.empty()) renames.emplace_back(removal.name, removal.new_name);
  }
  for (size_t i = 0; i + 2 < tokens.size(); ++i) {
    if (is(tokens[i], "CHANGE") || is(tokens[i], "RENAME"))
      renames.emplace_back(tokens[i + 1].text, tokens[i + 2].text);
  }
  return renames;
}

// The tables that `copy` may be a pt-online-schema-change or gh-ost shadow of, going by its name.
std::vector<tsdb::TableName> OriginalsOf(const tsdb::TableName& copy) {
  constexpr size_t kSuffix = 4;
  const std::string& name = copy.table;
  std::vector<tsdb::TableName> originals;
  if (!name.ends_with("_new") && !name.ends_with("_gho")) return originals;
  for (size_t start = 1; start + kSuffix < name.size() && name[start - 1] == '_'; ++start)
    originals.push_back({copy.database, name.substr(start, name.size() - start - kSuffix)});
  return originals;
}

void CopyTable(MaskLineage& lineage, const tsdb::TableName& from, const tsdb::TableName& to) {
  const size_t prefix = MaskedName(from, "").size();
  MaskLineage copied;
  for (const auto& [name, rules] : LineageOf(lineage, from))
    copied[MaskedName(to, name.substr(prefix))] = rules;
  MergeLineage(lineage, copied);
}

// The renames of one statement happen at once.
void CopyColumns(MaskLineage& lineage, const std::vector<tsdb::TableName>& tables,
                 const ColumnRenames& renames) {
  MaskLineage renamed;
  for (const auto& [from, to] : renames) {
    for (const tsdb::TableName& table : tables) {
      if (const auto found = lineage.find(MaskedName(table, from)); found != lineage.end())
        renamed[MaskedName(table, to)].insert(found->second.begin(), found->second.end());
    }
  }
  MergeLineage(lineage, renamed);
}

// The pairs of tables (from, to) between which the statement may move rows, in order.
std::vector<std::pair<tsdb::TableName, tsdb::TableName>> MovesOf(
    const tsdb::ParsedStatement& parsed) {
  const std::vector<tsdb::TableName>& tables = parsed.summary.tables;
  std::vector<std::pair<tsdb::TableName, tsdb::TableName>> moves;
  if (parsed.summary.kind == tsdb::StatementKind::kDropTable || tables.empty()) return moves;
  if (parsed.summary.kind == tsdb::StatementKind::kCreateTable) {
    for (const tsdb::TableName& original : OriginalsOf(tables[0]))
      moves.emplace_back(original, tables[0]);
    return moves;
  }
  if (parsed.problem.empty() && !parsed.renames.empty()) return parsed.renames;
  for (const tsdb::TableName& from : tables) {
    for (const tsdb::TableName& to : tables) moves.emplace_back(from, to);
  }
  return moves;
}

}  // namespace

std::string MaskedName(const tsdb::TableName& table, std::string_view column) {
  return tsdb::FoldCase(fmt::format("{}.{}:{}", table.database, table.table, column));
}

MaskLineage LineageOf(const MaskLineage& lineage, const tsdb::TableName& table) {
  std::string prefix = MaskedName(table, "");
  const auto first = lineage.lower_bound(prefix);
  ++prefix.back();
  return {first, lineage.lower_bound(prefix)};
}

void MergeLineage(MaskLineage& lineage, const MaskLineage& more) {
  for (const auto& [name, rules] : more) lineage[name].insert(rules.begin(), rules.end());
}

void AddLaterNames(MaskLineage& lineage, const tsdb::Statement& statement,
                   const tsdb::ParsedStatement& parsed) {
  const std::vector<tsdb::TableName>& tables = parsed.summary.tables;
  if (parsed.like && !tables.empty()) CopyTable(lineage, *parsed.like, tables[0]);
  CopyColumns(lineage, tables, RenamedColumns(statement, parsed));
  for (const auto& [from, to] : MovesOf(parsed)) CopyTable(lineage, from, to);
}

void AddEarlierNames(MaskLineage& lineage, const tsdb::Statement& statement,
                     const tsdb::ParsedStatement& parsed) {
  const auto moves = MovesOf(parsed);
  for (auto move = moves.rbegin(); move != moves.rend(); ++move)
    CopyTable(lineage, move->second, move->first);
  ColumnRenames renames = RenamedColumns(statement, parsed);
  for (auto& [from, to] : renames) std::swap(from, to);
  CopyColumns(lineage, parsed.summary.tables, renames);
}

}  // namespace millrace::binlog
