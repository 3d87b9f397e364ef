#include "server/apply/ddl/ddl_session.h"

#include "base/crypto.h"
#include "server/apply/ddl/ddl_dialect.h"
#include "server/apply/ddl/ddl_translation.h"
#include "server/apply/target/target_table.h"
#include "tsdb/parsed_statement.h"

namespace millrace::apply {
namespace {

// Each setting turns off a default that would change or refuse what the source accepted. A target
// may lack some, and some need a privilege; see CureFor.
constexpr std::pair<std::string_view, std::string_view> kLenientSettings[] = {
    {"sql_generate_invisible_primary_key", "OFF"},
    {"sql_require_primary_key", "OFF"},
    {"innodb_strict_mode", "OFF"},
    {"restrict_fk_on_non_standard_key", "OFF"},
    {"check_constraint_checks", "OFF"},
    {"system_versioning_alter_history", "KEEP"},
    {"alter_algorithm", "'DEFAULT'"},
    {"old_mode", "'UTF8_IS_UTF8MB3'"},
    {"character_set_collations", "''"},
    {"default_week_format", "0"},
    {"default_storage_engine", "InnoDB"},
};

// Advice on the target's setting that may have caused the error; empty if there is none.
std::string CureFor(int code, const TargetDefaults& target) {
  constexpr int kRowTooLarge = 1118;
  constexpr int kNotSupported = 1235;
  constexpr int kNoPrimaryKey = 3750;
  std::string_view setting;
  if (code == kRowTooLarge) setting = "innodb_strict_mode";
  if (code == kNotSupported && target.generates_keys)
    setting = "sql_generate_invisible_primary_key";
  if (code == kNoPrimaryKey) setting = "sql_require_primary_key";
  if (setting.empty()) return "";
  return fmt::format("; turn the target's {} off, or grant the account SESSION_VARIABLES_ADMIN",
                     setting);
}

// Whether the source must have had explicit_defaults_for_timestamp off, since the statement gave a
// TIMESTAMP column an implicit ON UPDATE there.
bool PromotesTimestamp(mysql::SqlConnection& sql, const DdlPlan& plan) {
  if (plan.self_updating.empty()) return false;
  const std::optional<TargetTable> table = ReadTable(sql, tsdb::Parse(plan.statement).table);
  if (!table) return false;
  const std::optional<size_t> column = table->Find(plan.self_updating);
  return column && !table->columns[*column].updates_itself && !table->columns[*column].nullable;
}

void SetVariables(mysql::SqlConnection& sql, const DdlPlan& plan) {
  const uint32_t version = plan.statement.server_version;
  // This affects only expressions in a definition, as the text names all other collations.
  if (version != 0 && (version < 80000 || tsdb::IsMariaDb(version)))
    TrySet(sql, "default_collation_for_utf8mb4", "utf8mb4_general_ci");
  if (!tsdb::IsMariaDb(version))
    TrySet(sql, "explicit_defaults_for_timestamp", PromotesTimestamp(sql, plan) ? "OFF" : "ON");
  for (const char* name :
       {"timestamp", "foreign_key_checks", "auto_increment_increment", "auto_increment_offset",
        "collation_server", "explicit_defaults_for_timestamp", "default_collation_for_utf8mb4",
        "lc_time_names", "sql_if_exists"}) {
    const std::string value = plan.Variable(name);
    if (!value.empty() && value.find_first_not_of("0123456789.") == std::string::npos)
      TrySet(sql, name, value);
  }
  if (const std::string engine = plan.Variable("default_storage_engine"); !engine.empty())
    TrySet(sql, "default_storage_engine", QuoteText(engine));
  // The binlog has the zone only if the statement used it.
  const std::string zone = plan.Variable("time_zone");
  sql.Query("SET SESSION time_zone = " + QuoteText(zone.empty() ? "+00:00" : zone));
}

// Call it last, since these settings change how all later SQL is parsed.
void SetSyntax(mysql::SqlConnection& sql, const DdlPlan& plan, const TargetDefaults& target) {
  const uint32_t id = NumberOrZero<uint32_t>(plan.Variable("collation_connection"));
  if (const tsdb::Charset* charset = tsdb::CharsetOfCollation(id);
      charset != nullptr && !TrySet(sql, "collation_connection", std::to_string(id)))
    sql.Query(fmt::format("SET SESSION character_set_connection = {}", charset->name));
  sql.Query(fmt::format("SET SESSION sql_mode = {}", SqlModeFor(plan.statement, target.version)));
}

bool HasTables(mysql::SqlConnection& sql, const std::string& database) {
  return FindsRow(sql, "SELECT 1 FROM information_schema.tables WHERE table_schema = " +
                           QuoteText(database) + " LIMIT 1");
}

// Creates the database, or corrects its collation if it is empty; only those cases need a
// privilege. A database with tables keeps its defaults, since the tables may not be the source's.
void ProvideDatabase(mysql::SqlConnection& sql, const std::string& name,
                     const std::string& collation_name) {
  const std::optional<Collation> collation = FindCollation(sql, collation_name);
  const std::string options = collation ? collation->ToSql() : "";
  const std::optional<std::string> own = DatabaseCollation(sql, name);
  if (!own) {
    sql.Query("CREATE DATABASE IF NOT EXISTS " + QuoteName(name) + options);
  } else if (collation && !collation->name.empty() && collation->name != *own &&
             !HasTables(sql, name)) {
    sql.Query("ALTER DATABASE " + QuoteName(name) + options);
  }
}

// A database that had no tables at a snapshot is not on the target yet.
void ProvideDatabases(mysql::SqlConnection& sql, const DdlPlan& plan) {
  using enum tsdb::StatementKind;
  const tsdb::StatementSummary& summary = plan.summary;
  if (summary.kind != kCreateTable && summary.kind != kRenameTable) return;
  ProvideDatabase(sql, summary.tables.at(0).database, plan.Variable("collation_database"));
  for (const tsdb::TableName& table : summary.tables) {
    if (table.database != summary.tables[0].database) ProvideDatabase(sql, table.database, "");
  }
}

// Whether the statement creates a table without a primary key.
bool LacksPrimaryKey(const tsdb::Statement& statement) {
  const std::vector<Piece> pieces = PiecesOf(statement);
  const std::optional<TableLayout> layout = LayoutOf(pieces);
  return layout && layout->list_end &&
         std::ranges::none_of(pieces, [](const Piece& piece) { return piece.Is("PRIMARY"); });
}

// The target may add an invisible primary key to a table, but only at CREATE TABLE. So such a table
// starts as a stub, which one ALTER then reshapes and renames. Returns the stub's quoted name.
std::string CreateStub(mysql::SqlConnection& sql, const tsdb::TableName& table) {
  constexpr size_t kDigestBytes = 8;
  std::string stub = QuoteTable(
      {table.database, "millrace_" + ToHex(Sha256(table.table).substr(0, kDigestBytes))});
  sql.Query("DROP TABLE IF EXISTS " + stub);
  sql.Query("CREATE TABLE " + stub + " (millrace_stub INT) ENGINE = MEMORY");
  return stub;
}

// The ALTER that turns `stub` into the table that `create`, the plan's translation, defines.
std::string AlterStubSql(const std::string& stub, const tsdb::Statement& create,
                         const DdlPlan& plan) {
  DdlEdits edits(create);
  const TableLayout layout = LayoutOf(edits.pieces()).value();
  edits.Replace(0, AfterName(edits.pieces(), layout.name),
                "ALTER TABLE " + stub + " DROP millrace_stub, ADD ");
  // The statement's own ENGINE comes later, and wins.
  const std::string engine = plan.Variable("default_storage_engine");
  edits.InsertAfter(layout.list_end.value(),
                    fmt::format(", RENAME TO {}, ENGINE = {} ", QuoteTable(plan.summary.tables[0]),
                                QuoteName(engine.empty() ? "InnoDB" : engine)));
  return edits.Text();
}

}  // namespace

bool HasDatabase(mysql::SqlConnection& sql, const std::string& name) {
  return DatabaseCollation(sql, name).has_value();
}

std::optional<std::string> RunDdl(const DdlPlan& plan, mysql::SqlConnection& sql) {
  for (const auto& [variable, value] : kLenientSettings) TrySet(sql, variable, value);
  const TargetDefaults target = TargetDefaults::Read(sql);
  std::optional<std::string> stub;
  std::optional<std::string> refusal;
  try {
    ProvideDatabases(sql, plan);
    // The default database may not be copied. The statement then qualifies its names.
    if (!plan.statement.database.empty())
      TryQuery(sql, "USE " + QuoteName(plan.statement.database));
    tsdb::Statement statement = plan.statement;
    if (plan.is_readable) {
      statement.sql = Translate(plan, target, sql).sql;
      if (target.generates_keys && LacksPrimaryKey(statement) &&
          !HasTable(sql, plan.summary.tables.at(0))) {
        stub = CreateStub(sql, plan.summary.tables[0]);
        statement.sql = AlterStubSql(*stub, statement, plan);
      }
    }
    SetVariables(sql, plan);
    SetSyntax(sql, plan, target);
    sql.Query(statement.sql);
  } catch (const mysql::ServerError& refused) {
    constexpr std::string_view kContext = "the target refuses it";
    if (MayHeal(refused)) throw TargetError(kContext, refused);
    refusal = TargetError(kContext, refused).what() + CureFor(refused.code(), target);
  }
  sql.Query("SET NAMES utf8mb4");
  sql.Query(mysql::SessionSetUp(kDdlSession)[0]);
  if (stub && refusal) sql.Query("DROP TABLE IF EXISTS " + *stub);
  return refusal;
}

}  // namespace millrace::apply
