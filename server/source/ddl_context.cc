#include "server/source/ddl_context.h"

#include <algorithm>

#include "proto/exact_ddl.h"
#include "server/binlog/change_sink.h"
#include "server/rows/charset_decoder.h"
#include "server/source/database_collations.h"
#include "server/source/present_tables.h"
#include "server/source/session_zones.h"
#include "tsdb/charset.h"
#include "tsdb/fold_case.h"
#include "tsdb/parsed_statement.h"
#include "tsdb/sql_mode.h"

namespace millrace::source {
namespace {

using binlog::Irreproducible;
using binlog::LoggedStatement;
using binlog::TextChange;
using SessionMap = std::map<std::string, std::string>;

// Namesakes finds the tables whose names differ only in case.
class Namesakes {
 public:
  explicit Namesakes(const tsdb::Schema& schema) {
    for (const std::shared_ptr<const tsdb::Table>& table : schema.Tables()) Add(table->name);
  }

  void Add(const tsdb::TableName& name) {
    if (Folded(name) != name) with_capitals_[Folded(name)].insert(name);
  }

  std::optional<tsdb::TableName> Of(const tsdb::TableName& name, const tsdb::Schema& schema) const {
    std::set<tsdb::TableName> spellings;
    if (const auto found = with_capitals_.find(Folded(name)); found != with_capitals_.end())
      spellings = found->second;
    spellings.insert(Folded(name));
    for (const tsdb::TableName& other : spellings) {
      if (other != name && schema.Find(other)) return other;
    }
    return std::nullopt;
  }

 private:
  static tsdb::TableName Folded(const tsdb::TableName& name) {
    return {tsdb::FoldCase(name.database), tsdb::FoldCase(name.table)};
  }

  std::map<tsdb::TableName, std::set<tsdb::TableName>> with_capitals_;  // May list dropped ones.
};

// Whether the server wrote the statement's text. It does so for CREATE ... SELECT, for LIKE of a
// temporary table, and when it adds an invisible key. Without atomic DDL, only the layout of the
// text reveals a CREATE ... SELECT.
bool IsPrinted(const LoggedStatement& logged) {
  const tsdb::Statement& statement = logged.statement;
  return binlog::LooksPrinted(logged.query.sql) &&
         std::ranges::none_of(tsdb::Parse(statement).change.columns, tsdb::IsHandWritten) &&
         (logged.reader.group().transactional || statement.thread_specific ||
          (!statement.has_xid && !tsdb::IsMariaDb(statement)) ||
          statement.sql.find("AUTO_INCREMENT /*!80023 INVISIBLE */") != std::string::npos);
}

bool InheritsFromDatabase(const tsdb::ParsedStatement& parsed) {
  return parsed.change.charsets.contains("") ||
         (parsed.summary.kind == tsdb::StatementKind::kCreateTable && !parsed.like &&
          parsed.change.charsets.empty());
}

bool NamesEitherUtf8(const tsdb::TableChange& change) {
  return change.charsets.contains(std::string(tsdb::kEitherUtf8)) ||
         std::ranges::any_of(change.columns, [](const tsdb::ColumnClause& clause) {
           return clause.definition.column.charset == tsdb::kEitherUtf8;
         });
}

class LiveDdlContext : public binlog::DdlContext {
 public:
  LiveDdlContext(const DdlDefaults& defaults, Connector connect)
      : defaults_(defaults),
        connect_(std::move(connect)),
        databases_(defaults.collations, defaults.read_at, defaults.fold_names),
        present_(connect_) {}

  void Describe(const LoggedStatement& logged, TextChange* change) override {
    irreproducible_ = Irreproducible::kNothing;
    const tsdb::StatementSummary& summary = logged.summary;
    if (summary.database.empty() && (change == nullptr || !change->is_table_ddl())) return;
    const auto variables =
        binlog::SessionVariables(logged.event, logged.query, logged.statement.server_version);
    SessionMap session(variables.begin(), variables.end());
    if (!summary.database.empty()) databases_.Follow(logged.statement, session);
    if (change == nullptr) return;
    DescribeText(logged, session, *change);
    DescribeNames(summary, logged.schema, session, *change);
    const tsdb::ParsedStatement parsed = tsdb::Parse(logged.statement);
    DescribeEngine(logged, parsed, session);
    DescribeTimestamps(logged, parsed, session, *change);
    DescribeDatabase(logged, parsed, session);
    DescribeZone(logged, parsed, session, *change);
    if (defaults_.utf8_is_mb4 && NamesEitherUtf8(parsed.change))
      irreproducible_ = Irreproducible::kDefinition;
    change->session.assign(session.begin(), session.end());
  }

  void DescribeLoaded(const tsdb::Schema& schema, TextChange& change) const override {
    SessionMap session = {{"version", std::to_string(defaults_.version)},
                          {"collation_database", databases_.Of(change.database)}};
    DescribeNames({.tables = {{change.database, change.table.value_or("")}}}, schema, session,
                  change);
    change.session.assign(session.begin(), session.end());
  }

  Irreproducible irreproducible() const override { return irreproducible_; }

 private:
  void DescribeText(const LoggedStatement& logged, SessionMap& session, TextChange& change) {
    const tsdb::Statement& statement = logged.statement;
    if (!IsPrinted(logged)) {
      if (!rows::IsAscii(logged.query.sql))
        change.props.emplace_back(exact::kClientBytes, ToHex(logged.query.sql));
      return;
    }
    // Printed text is UTF-8 with backslash escapes, whatever the session's settings were.
    session.erase("character_set_client");
    session.erase("collation_connection");
    session["sql_mode"] = std::to_string(statement.sql_mode & ~tsdb::sql_mode::kNoBackslashEscapes);
    const bool copies_temporary = statement.thread_specific && !logged.reader.group().transactional;
    if (copies_temporary || statement.charset_in_doubt ||
        (statement.sql_mode & tsdb::sql_mode::kHidesTableOptions) != 0)
      irreproducible_ = Irreproducible::kDefinition;
  }

  void DescribeNames(const tsdb::StatementSummary& summary, const tsdb::Schema& schema,
                     SessionMap& session, TextChange& change) const {
    if (schema.fold_names()) {
      session["lower_case_table_names"] = "1";
      return;
    }
    if (!summary.database.empty()) {
      if (const std::string other = databases_.NamesakeOf(summary.database); !other.empty())
        change.props.emplace_back(exact::kNamesakeDatabase, other);
      return;
    }
    if (!namesakes_) namesakes_.emplace(schema);
    for (const tsdb::TableName& table : summary.tables) namesakes_->Add(table);
    for (const tsdb::TableName& table : summary.tables) {
      if (const std::optional<tsdb::TableName> other = namesakes_->Of(table, schema)) {
        change.props.emplace_back(exact::kNamesakeDatabase, other->database);
        change.props.emplace_back(exact::kNamesakeTable, other->table);
        return;
      }
    }
  }

  // A session's default engine is not logged, but MySQL logs DDL as atomic only for InnoDB.
  void DescribeEngine(const LoggedStatement& logged, const tsdb::ParsedStatement& parsed,
                      SessionMap& session) {
    const bool is_atomic = !tsdb::IsMariaDb(logged.statement) &&
                           (logged.statement.has_xid || parsed.starts_transaction);
    session["default_storage_engine"] = is_atomic ? "InnoDB" : defaults_.engine;
    if (is_atomic || parsed.summary.kind != tsdb::StatementKind::kCreateTable ||
        parsed.change.engine || parsed.like ||
        (parsed.if_not_exists && logged.schema.Find(parsed.table)))
      return;
    if (std::string engine = present_.EngineOf(logged, defaults_.engine); !engine.empty())
      session["default_storage_engine"] = std::move(engine);
  }

  // Without explicit_defaults_for_timestamp, any ALTER may give the first TIMESTAMP an ON UPDATE.
  // MySQL logs that setting only if the statement defines such a column.
  void DescribeTimestamps(const LoggedStatement& logged, const tsdb::ParsedStatement& parsed,
                          const SessionMap& session, TextChange& change) {
    const auto table = logged.schema.Find(parsed.table);
    if (!table || session.contains("explicit_defaults_for_timestamp") ||
        parsed.summary.kind == tsdb::StatementKind::kCreateTable ||
        std::ranges::count(table->columns, tsdb::ColumnType::kTimestamp, &tsdb::Column::type) == 0)
      return;
    if (std::string column = present_.SelfUpdatingColumn(logged.summary.tables.at(0));
        !column.empty())
      change.props.emplace_back(exact::kSelfUpdating, std::move(column));
  }

  void DescribeDatabase(const LoggedStatement& logged, const tsdb::ParsedStatement& parsed,
                        SessionMap& session) {
    const tsdb::Statement& statement = logged.statement;
    const tsdb::StatementSummary& summary = logged.summary;
    const std::string& database =
        summary.tables.empty() ? summary.database : summary.tables[0].database;
    std::string collation = databases_.Of(database);
    if (InheritsFromDatabase(parsed) &&
        (collation.empty() ||
         !databases_.IsCertain(database, logged.reader.position(), connect_))) {
      collation.clear();
      if (present_.StillExists(logged)) irreproducible_ = Irreproducible::kDefinition;
      tsdb::Schema after = logged.schema;
      after.Apply(statement);
      if (const auto table = after.Find(summary.tables.at(0)); table && !table->charset.empty())
        session["character_set_database"] = table->charset;
    }
    if (!collation.empty()) session["collation_database"] = collation;
  }

  void DescribeZone(const LoggedStatement& logged, const tsdb::ParsedStatement& parsed,
                    const SessionMap& session, TextChange& change) {
    const auto zone = session.find("time_zone");
    if (zone == session.end()) return;
    const std::optional<SessionZones::Offset> offset =
        zones_.OffsetFor(zone->second, logged.statement, logged.event.place.timestamp, connect_);
    if (!offset) return;
    change.props.emplace_back(exact::kUtcOffset, offset->text);
    if (!offset->varies) return;
    change.props.emplace_back(exact::kLocalTimes, offset->local_times);
    if (logged.summary.kind == tsdb::StatementKind::kCreateTable) return;
    const auto table = logged.schema.Find(parsed.table);
    if (table && ConvertsByZone(logged.statement, *table))
      irreproducible_ = Irreproducible::kValues;
  }

  const DdlDefaults defaults_;
  const Connector connect_;
  DatabaseCollations databases_;
  PresentTables present_;
  SessionZones zones_;
  mutable std::optional<Namesakes> namesakes_;  // Built from the schema when first needed.
  Irreproducible irreproducible_ = Irreproducible::kNothing;
};

}  // namespace

DdlDefaults DdlDefaults::Read(Source& source) {
  DdlDefaults defaults{source.facts().version, source.facts().fold_names};
  for (const auto& row : source.sql().Query(
           "SELECT schema_name, default_collation_name FROM information_schema.schemata"))
    defaults.collations[row.at(0)] = row.at(1);
  defaults.read_at = source.Present();
  defaults.utf8_is_mb4 = defaults.version >= tsdb::kMariaDb + 100601 &&
                         source.sql().Value("@@GLOBAL.old_mode LIKE '%UTF8_IS_UTF8MB3%'") == "0";
  defaults.engine = source.sql().Value("@@GLOBAL.default_storage_engine");
  return defaults;
}

std::unique_ptr<binlog::DdlContext> MakeDdlContext(const DdlDefaults& defaults, Connector connect) {
  return std::make_unique<LiveDdlContext>(defaults, std::move(connect));
}

}  // namespace millrace::source
