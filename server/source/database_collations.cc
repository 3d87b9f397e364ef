#include "server/source/database_collations.h"

#include "server/source/scan.h"
#include "tsdb/charset.h"
#include "tsdb/fold_case.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/tokens.h"

namespace millrace::source {
namespace {

// Returns the statement's COLLATE option in lower case, or "".
std::string CollateOption(const tsdb::Statement& statement) {
  std::string collation;
  for (tsdb::Tokens in(statement); !in.AtEnd();) {
    if (in.AcceptAny({"COLLATE =", "COLLATE"})) {
      collation = ToLower(in.Take().text);
    } else {
      in.Take();
    }
  }
  return collation;
}

bool ReplacesCollation(const tsdb::Statement& statement, const tsdb::ParsedStatement& parsed) {
  if (parsed.summary.kind != tsdb::StatementKind::kAlterDatabase)
    return parsed.summary.kind == tsdb::StatementKind::kDropDatabase ||
           parsed.summary.replaces_database;
  return !parsed.problem.empty() || !parsed.database_charsets.empty() ||
         !CollateOption(statement).empty();
}

// Returns the collation that a CREATE or ALTER DATABASE sets, or "" if that is not clear.
std::string NewCollation(const tsdb::Statement& statement, const tsdb::ParsedStatement& parsed,
                         std::map<std::string, std::string>& session) {
  if (!parsed.problem.empty() || parsed.database_charsets.size() > 1) return "";
  std::string collation = CollateOption(statement);
  if (tsdb::CharsetOfCollation(collation) != nullptr) return collation;
  const bool names_charset =
      !parsed.database_charsets.empty() && !parsed.database_charsets.contains("");
  if (!names_charset && collation.empty()) return session["collation_server"];
  if (!names_charset && parsed.summary.kind == tsdb::StatementKind::kAlterDatabase) return "";
  const tsdb::Charset* charset = tsdb::FindCharset(names_charset ? *parsed.database_charsets.begin()
                                                                 : statement.server_charset);
  if (charset == nullptr) return "";
  if (collation.empty() || collation == "default")
    return tsdb::DefaultCollation(*charset, session["character_set_collations"]);
  return fmt::format("{}_{}", charset->name, collation);  // MariaDB may leave the prefix out.
}

}  // namespace

DatabaseCollations::DatabaseCollations(const std::map<std::string, std::string>& by_database,
                                       Position read_at, bool fold_names)
    : names_(fold_names), read_at_(std::move(read_at)) {
  for (const auto& [database, collation] : by_database)
    collations_[names_.Fold(database)] = collation;
}

void DatabaseCollations::Follow(const tsdb::Statement& statement,
                                std::map<std::string, std::string> session) {
  const tsdb::ParsedStatement parsed = tsdb::Parse(statement);
  const std::string name = names_.Fold(parsed.summary.database);
  const bool creates = parsed.summary.kind == tsdb::StatementKind::kCreateDatabase &&
                       (!parsed.if_not_exists || statement.has_xid || !collations_.contains(name));
  if (!creates && !ReplacesCollation(statement, parsed)) return;
  followed_.insert(name);
  if (parsed.summary.kind == tsdb::StatementKind::kDropDatabase) {
    collations_.erase(name);
  } else {
    collations_[name] = NewCollation(statement, parsed, session);
  }
}

std::string DatabaseCollations::Of(const std::string& database) const {
  const auto found = collations_.find(names_.Fold(database));
  return found == collations_.end() ? "" : found->second;
}

bool DatabaseCollations::IsCertain(const std::string& database, const Position& position,
                                   const Connector& connect) {
  if (followed_.contains(names_.Fold(database)) || position.ProvablyCovers(read_at_)) return true;
  if (!changed_) {
    std::set<std::string> changed;
    for (const LoggedDdl& ddl : ReadDdl(*connect(), position, read_at_)) {
      const tsdb::ParsedStatement parsed = tsdb::Parse(ddl.statement);
      if (ReplacesCollation(ddl.statement, parsed))
        changed.insert(names_.Fold(parsed.summary.database));
    }
    changed_ = std::move(changed);
  }
  return !changed_->contains(names_.Fold(database));
}

std::string DatabaseCollations::NamesakeOf(const std::string& database) const {
  const std::string folded = tsdb::FoldCase(database);
  for (const auto& [name, collation] : collations_) {
    if (name != names_.Fold(database) && tsdb::FoldCase(name) == folded) return name;
  }
  return "";
}

}  // namespace millrace::source
