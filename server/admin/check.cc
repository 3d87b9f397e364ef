#include "server/admin/check.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "server/admin/stores.h"
#include "server/apply/mapping.h"
#include "server/destination/checked_settings.h"
#include "server/destination/definition.h"
#include "server/destination/output_cursors.h"
#include "server/destination/takeover.h"
#include "server/filter/regex.h"
#include "server/history/rule_check.h"
#include "server/output/mysql/loop_guard.h"
#include "server/output/mysql/target_checks.h"
#include "server/output/output.h"
#include "server/snapshot/keyed_table.h"
#include "server/source/foreign_key.h"
#include "server/source/live_schema.h"
#include "server/source/locate.h"
#include "server/source/retention.h"
#include "server/source/scan.h"

namespace millrace::admin {
namespace {

constexpr size_t kMostNamesShown = 20;
constexpr uint64_t kSecondsPerDay = 86400;

// Report passes findings on, and counts the failures.
class Report {
 public:
  explicit Report(const std::function<void(const Finding&)>& on_finding)
      : on_finding_(on_finding) {}

  void Ok(std::string text) { on_finding_({Finding::Kind::kOk, std::move(text)}); }
  void Warn(std::string text) { on_finding_({Finding::Kind::kWarning, std::move(text)}); }

  // Runs a check, which reports its findings or throws its failure. False if it failed.
  template <typename Check>
  bool Run(std::string_view topic, const Check& check) {
    try {
      check();
      return true;
    } catch (const Error& error) {
      on_finding_({Finding::Kind::kFailure, fmt::format("{}: {}", topic, error.what())});
      ++failures_;
      return false;
    }
  }

  template <typename Settings>
  void Show(const config::Loaded<Settings>& loaded) {
    for (const config::EffectiveValue& value : loaded.values) {
      on_finding_({Finding::Kind::kSetting,
                   fmt::format("{} = {}  ({})", value.key, value.value, value.origin)});
    }
    for (const std::string& warning : loaded.warnings) Warn(warning);
  }

  size_t failures() const { return failures_; }

 private:
  const std::function<void(const Finding&)>& on_finding_;
  size_t failures_ = 0;
};

// SourceChecks runs the checks of one destination whose source has answered.
class SourceChecks {
 public:
  SourceChecks(const config::DestinationSettings& settings,
               const coordinator::DestinationRecord& record, source::Source& source, Report& report)
      : settings_(settings), record_(record), source_(source), report_(report) {}

  void Run() {
    if (report_.Run("binlog settings", [this] { BinlogSettings(); }) &&
        report_.Run("privileges", [this] { Privileges(); })) {
      report_.Run("replica id", [this] { ReplicaId(); });
      report_.Run("retention", [this] { Retention(); });
      report_.Run("position", [this] { Positions(); });
    }
    if (!report_.Run("filter", [this] { Filters(); })) return;
    report_.Run("hidden columns", [this] { HiddenColumns(); });
    report_.Run("foreign keys", [this] { Cascades(); });
    if (settings_.initial_snapshot) report_.Run("snapshot", [this] { InitialSnapshot(); });
    report_.Run("masks and routes", [this] { Rules(); });
  }

 private:
  void BinlogSettings() {
    const source::ServerFacts& facts = source_.facts();
    source::CheckSettings(facts, settings_.source);
    const char* gtid_setting = facts.mariadb() ? "gtid_strict_mode" : "gtid_mode";
    report_.Ok(fmt::format("binlog settings: binlog_format {}, binlog_row_image {}, {} {}",
                           facts.binlog_format, facts.row_image, gtid_setting,
                           source_.Variable(gtid_setting)));
    if (!facts.gtid_mode) {
      report_.Warn("without gtid_mode=ON, a cursor holds for this one server only");
    }
    if (facts.row_image != "FULL") {
      report_.Warn("entries will lack columns; binlog_row_image=FULL logs them all");
    }
    if (source_.Variable("binlog_checksum") == "NONE") {
      report_.Warn("damaged events cannot be told; set binlog_checksum=CRC32");
    }
  }

  void Privileges() {
    source::ScanVisitor nothing;
    source::Scan(source_, source::TopOf(source_, source_.Present().file), nothing).Step();
    report_.Ok("privileges: REPLICATION SLAVE and REPLICATION CLIENT");
    const mysql::SqlConnection::Row status = source_.BinlogStatus();
    if (!status.at(2).empty() || !status.at(3).empty()) {
      report_.Warn(fmt::format(
          "the source leaves databases out of its binlog: binlog-do-db '{}', binlog-ignore-db '{}'",
          status.at(2), status.at(3)));
    }
    if (source_.facts().mariadb() && !source_.Present().gtids) {
      report_.Warn(
          "the source's GTIDs are out of order, so a cursor holds for this one server only; give "
          "each server that takes writes its own gtid_domain_id");
    }
    if (!source::SeesEverything(source_)) {
      report_.Warn(
          "the account lacks SELECT ON *.*; rows of a table that it cannot read will stop "
          "the stream, unless the filter leaves that table out");
    }
  }

  void ReplicaId() {
    const uint32_t id = settings_.source.replica_id;
    if (id == 0 || source_.facts().mariadb()) {
      return report_.Ok("replica id: a random one for each connection");
    }
    const bool of_replica = std::ranges::any_of(source_.Replicas(), [id](const auto& replica) {
      return replica.at(0) == std::to_string(id);
    });
    if (of_replica || id == source_.facts().server_id) {
      Fail(ErrorKind::kInvalid,
           "{} is also the server_id of {}; change or remove canal.instance.mysql.slaveId", id,
           of_replica ? "one of the source's replicas" : "the source");
    }
    report_.Ok(fmt::format("replica id: {} is not that of the source or a replica", id));
  }

  void Retention() {
    using Origin = source::Retention::Origin;
    const auto [seconds, origin] = source::ReadRetention(source_);
    const std::string_view cure =
        origin == Origin::kVariables
            ? "raise binlog_expire_logs_seconds"
            : "run CALL mysql.rds_set_configuration('binlog retention hours', 168)";
    if (origin == Origin::kRdsUnreadable) {
      report_.Warn(
          "retention: it is not known, and RDS purges within minutes by default; grant the account "
          "SELECT on mysql.rds_configuration");
    } else if (origin == Origin::kRdsUnset) {
      report_.Warn(fmt::format(
          "retention: it is not set, so RDS may purge a file within minutes; {}", cure));
    } else if (seconds == 0) {
      report_.Ok("retention: the source does not purge its binlog by itself");
    } else if (seconds < kSecondsPerDay) {
      report_.Warn(
          fmt::format("retention: a consumer that is away for over {} seconds cannot go on; {}",
                      seconds, cure));
    } else {
      report_.Ok(fmt::format("retention: {} days", seconds / kSecondsPerDay));
    }
  }

  void Positions() {
    bool has_cursor = false;
    for (const auto& [id, consumer] : record_.consumers) {
      if (!consumer.cursor) continue;
      has_cursor = true;
      const std::string topic = "cursor of " + record_.LabelOf(id);
      Cursor cursor = *consumer.cursor;
      report_.Run(topic, [&] {
        if (cursor.foreign()) cursor.position = source::LocateForeign(source_, cursor.position);
        Reachable(topic, cursor);
      });
    }
    if (has_cursor) return;
    if (record_.start) return Reachable("stored start", *record_.start);
    const std::optional<Position> start = source::LocateStart(source_, settings_.start);
    Reachable("start", {start ? *start : source_.Present()});
  }

  void Reachable(std::string_view topic, const Cursor& cursor) {
    source_.Check(cursor);
    report_.Ok(fmt::format("{}: the source has all from {}", topic, cursor.position.Brief()));
  }

  void Filters() {
    std::vector<std::string> delivered;
    std::vector<std::string> own_tables;
    std::vector<std::string> left_out;
    std::vector<std::string> unreadable;
    for (const tsdb::TableName& name : source::ListTables(source_)) {
      if (options_.tables.black.Matches(name.database, name.table)) {
        left_out.push_back(name.ToString());
      }
      if (!options_.tables.Allows(name.database, name.table)) continue;
      // The server's own tables last, so that they do not fill the list.
      const bool of_server = name.database == "mysql" || name.database == "sys";
      (of_server ? own_tables : delivered).push_back(name.ToString());
      if (source::ReadLiveTable(source_, name).state == source::LiveTable::State::kUnreadable) {
        unreadable.push_back(name.ToString());
      }
    }
    delivered.insert(delivered.end(), own_tables.begin(), own_tables.end());
    if (delivered.empty() && !source::SeesEverything(source_)) {
      Fail(ErrorKind::kRefused,
           "the account can see no table that canal.instance.filter.regex matches; run GRANT "
           "SELECT for it on those databases");
    }
    if (delivered.empty()) {
      report_.Warn(
          "canal.instance.filter.regex matches no table; it is "
          "matched against the whole of schema.table");
    } else {
      report_.Ok("canal.instance.filter.regex delivers " + Listing(std::move(delivered)));
    }
    if (!options_.tables.black.empty()) {
      report_.Ok("canal.instance.filter.black.regex leaves out " + Listing(std::move(left_out)));
    }
    if (!unreadable.empty()) {
      Fail(ErrorKind::kRefused, "the account cannot read the definition of {}; grant it SELECT",
           Listing(std::move(unreadable)));
    }
  }

  void HiddenColumns() {
    filter::ColumnFilter::Columns absent = options_.columns.dropped();
    if (absent.empty()) return;
    for (const auto& row : source_.sql().Query(
             "SELECT table_schema, table_name, column_name FROM information_schema.columns")) {
      const auto table = absent.find(filter::FoldCase(row.at(0) + "." + row.at(1)));
      if (table != absent.end()) table->second.erase(filter::FoldCase(row.at(2)));
    }
    for (const auto& [table, columns] : absent) {
      for (const std::string& column : columns) {
        report_.Warn(fmt::format(
            "canal.instance.filter.black.field names {}:{}, which the source lacks; if it is "
            "misspelt, the column that it means is delivered",
            ToLower(table), ToLower(column)));
      }
    }
  }

  void Cascades() {
    if (source::LogsCascades(source_.facts().version)) return;
    std::vector<std::string> names;
    for (const auto& row : source_.sql().Query(
             "SELECT DISTINCT table_schema, table_name FROM information_schema.key_column_usage "
             "WHERE referenced_table_name IS NOT NULL")) {
      if (!options_.tables.Allows(row.at(0), row.at(1))) continue;
      // Before 8.0, referential_constraints hides its rows from an account that has only SELECT.
      const std::string create = source::ReadLiveTable(source_, {row[0], row[1]}).create.sql;
      const auto has = [&create](const char* rule) {
        return create.find(rule) != std::string::npos;
      };
      if (std::ranges::any_of(std::array{"ON DELETE CASCADE", "ON UPDATE CASCADE",
                                         "ON DELETE SET NULL", "ON UPDATE SET NULL"},
                              has))
        names.push_back(row[0] + "." + row[1]);
    }
    if (!names.empty())
      report_.Warn("foreign keys: the binlog lacks what cascades do to " + Listing(names));
  }

  void InitialSnapshot() {
    mysql::RowSession session(settings_.SourceAt(record_.standby), {});
    const snapshot::Survey survey =
        snapshot::Survey::Of(session, [this](const tsdb::TableName& name) {
          return options_.tables.Allows(name.database, name.table);
        });
    report_.Ok(fmt::format("snapshot: {}, with about {}",
                           Counted(survey.tables.size() + survey.sequences.size(), "table"),
                           Counted(survey.rows, "row")));
  }

  void Rules() {
    options_.masks->Adopt(record_.masks);
    const binlog::Masks::Rules absent = history::CheckRules(source_, options_);
    if (!absent.empty()) {
      report_.Warn(fmt::format(
          "masks: the source has no column {} now; it was dropped, or its table is a future one",
          Join({absent.begin(), absent.end()}, ", ")));
    } else if (!options_.masks->empty()) {
      report_.Ok("masks: each names a column of the source");
    }
  }

  static std::string Listing(std::vector<std::string> names) {
    const size_t count = names.size();
    if (count == 0) return "no table";
    if (count > kMostNamesShown) {
      names.resize(kMostNamesShown);
      names.push_back(fmt::format("and {} more", count - kMostNamesShown));
    }
    return fmt::format("{}: {}", Counted(count, "table"), Join(names, ", "));
  }

  const config::DestinationSettings& settings_;
  const binlog::DecodeOptions options_ = destination::OptionsOf(settings_);
  const coordinator::DestinationRecord& record_;
  source::Source& source_;
  Report& report_;
};

void CheckHistory(const config::DestinationSettings& settings,
                  const coordinator::DestinationRecord& record, Report& report) {
  const std::optional<config::SharedHistorySettings>& shared = settings.history.shared;
  const std::vector<Cursor> cursors = record.LiveCursors();
  if (!shared && cursors.empty()) return report.Ok("schema history: embedded");
  const history::SchemaHistory schemas(settings.history, settings.name,
                                       destination::InstallationOf(record));
  const std::string id = schemas.store().Id();
  for (const Cursor& cursor : cursors) {
    if (!cursor.foreign()) schemas.Open(cursor.schema_version);
  }
  report.Ok(fmt::format("schema history: {}, id {}, with the version of each cursor",
                        shared ? shared->ToString() : "embedded", id));
}

void CheckDefinition(const config::DestinationSettings& settings, Stores& stores, Report& report) {
  auto store = stores.OpenDefinitions(settings.name);
  if (!store) return;
  const auto record = store->Load();
  if (record.revision == 0) return;
  const auto keys = coordinator::DifferingKeys(record.current, destination::DefinitionOf(settings));
  if (keys.empty()) return;
  report.Warn(fmt::format(
      "the cluster's definition (revision {}) differs in {}; see `millrace definition show`",
      record.revision, Join(keys, ", ")));
}

// The destination that has each replica id on each server.
using ReplicaIds = std::map<std::pair<std::string, uint32_t>, std::string>;

// A standby may be behind, which time will cure, so the cursors are not checked against it.
void CheckStandby(const config::MysqlSettings& standby, Report& report) {
  const std::string topic = "standby " + standby.address().ToString();
  report.Run(topic, [&] {
    source::Source source(standby, std::stop_token());
    source.Refresh();
    report.Ok(topic + ": it answers, and its binlog settings fit");
  });
}

void CheckDestination(const config::DestinationSettings& settings,
                      const coordinator::DestinationRecord& record, ReplicaIds& ids,
                      Report& report) {
  const config::MysqlSettings& in_use = settings.SourceAt(record.standby);
  if (&in_use != &settings.source) CheckStandby(settings.source, report);
  for (const config::MysqlSettings& standby : settings.failover.standbys) {
    if (&standby != &in_use) CheckStandby(standby, report);
  }
  std::optional<source::Source> source;
  const bool connected = report.Run("connection", [&] {
    try {
      source.emplace(in_use, std::stop_token());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      Fail(error.kind(), "{}; check canal.instance.master.address and that MySQL runs there",
           error.what());
    }
  });
  if (!connected) return;
  report.Ok(fmt::format("connection: {} {} at {}:{}, {} TLS",
                        source->facts().mariadb() ? "MariaDB" : "MySQL",
                        source->facts().version_text, in_use.host, in_use.port,
                        source->uses_tls() ? "with" : "without"));
  if (!source->uses_tls() && in_use.tls.mode == config::TlsMode::kPreferred) {
    report.Warn("the source offers no TLS 1.2 or later, so its rows travel in plaintext");
  }
  SourceChecks(settings, record, *source, report).Run();
  const uint32_t id = settings.source.replica_id;
  const auto [named, is_new] = ids.try_emplace({source->facts().uuid, id}, settings.name);
  if (id != 0 && !is_new && !source->facts().mariadb()) {
    report.Warn(
        fmt::format("replica id: the destination {} has {} too; that evicts neither, but "
                    "tools cannot tell them apart",
                    named->second, id));
  }
}

void CheckOneOutput(const config::DestinationSettings& settings,
                    const config::OutputSettings& output,
                    const coordinator::DestinationRecord& record, Report& report) {
  const std::string topic = "output " + output.name;
  report.Run(topic, [&] {
    if (const std::string conflict = destination::ConflictOf(output, record); !conflict.empty())
      Fail(ErrorKind::kRefused, "{}", conflict);
    if (output.obstacle.empty()) output::Open(output, output::Output::Context::Of(settings));
    output::Probe(output, {});
    const auto is_output = [&settings](int16_t id) {
      return std::ranges::any_of(settings.outputs,
                                 [id](const auto& each) { return each.second.client_id == id; });
    };
    if (output.copy)
      output::RequireNoOtherApplier(settings.name, output, output.copy->target, is_output);
    report.Ok(fmt::format("{}: its {} answers, and takes the login", topic,
                          output.copy ? "target" : "broker"));
    if (output::LacksTopic(output)) {
      report.Warn(fmt::format(
          "{}: the broker shows no topic {}; create it, unless the broker creates topics by itself",
          topic, output.mq->routing.topic.text));
    }
  });
  if (output.has_chosen_id && !record.HasCursor(output.client_id) && !record.consumers.empty())
    report.Warn(fmt::format("{}: client {} has no cursor to go on from, so it starts afresh", topic,
                            output.client_id));
}

void CheckTablesOf(const config::DestinationSettings& settings,
                   const config::OutputSettings& output,
                   const coordinator::DestinationRecord& record,
                   const std::vector<SourceTable>& all, Report& report) {
  const std::vector<tsdb::TableName> tables = TablesOf(output, all);
  const auto check_target = [&] {
    const config::MysqlSettings& target = output.copy->target;
    const config::MysqlSettings& source = settings.SourceAt(record.standby);
    output::LoopGuard(settings.filter, output, source, target).Require(tables);
    output::RequireAccess(output, target, tables);
    output::RequireSoundStart(output, source, target, destination::StartOfCopy(output, record),
                              tables);
  };
  if (output.copy && !report.Run("output " + output.name, check_target)) return;
  if (!tables.empty())
    return report.Ok(
        fmt::format("output {}: it gets {}", output.name, Counted(tables.size(), "table")));
  report.Warn(fmt::format(
      "output {}: it gets no table; its filter can only narrow the destination's, and is "
      "matched against the whole of schema.table",
      output.name));
}

void CheckLoaded(Stores& stores, const config::Loaded<config::DestinationSettings>& loaded,
                 ReplicaIds& ids, Report& report) {
  const config::DestinationSettings& settings = loaded.settings;
  report.Show(loaded);
  destination::OptionsOf(settings);
  coordinator::DestinationRecord record;
  report.Run("cursors", [&] {
    record = stores.OpenCursors(settings)->Load().value_or(record);
    record.RequireIntact();
  });
  report.Run("definition", [&] { CheckDefinition(settings, stores, report); });
  report.Run("schema history", [&] { CheckHistory(settings, record, report); });
  if (const auto of_mode = output::OutputOfMode(settings)) {
    report.Run("broker", [&] {
      destination::RequireValid(settings);
      output::Probe(*of_mode, {});
      report.Ok("broker: it answers, and takes the login");
    });
  }
  const size_t failures = report.failures();
  CheckDestination(settings, record, ids, report);
  std::optional<std::vector<SourceTable>> tables;
  if (!settings.outputs.empty() && report.failures() == failures)
    report.Run("tables", [&] { tables = ListSourceTables(settings, record); });
  for (const auto& [name, output] : settings.outputs) {
    const size_t before = report.failures();
    CheckOneOutput(settings, output, record, report);
    if (tables && report.failures() == before)
      CheckTablesOf(settings, output, record, *tables, report);
  }
}

}  // namespace

size_t Check(const config::Configuration& configuration,
             const std::function<void(const Finding&)>& on_finding) {
  Report report(on_finding);
  on_finding({Finding::Kind::kServer});
  report.Show(configuration.server());
  Stores stores(configuration);
  std::vector<std::string> names = configuration.DestinationNames();
  bool knows_owners = true;
  try {
    names = stores.Names();
  } catch (const Error&
               error) {  // If that is an outage, the check of any destination's cursors fails too.
    knows_owners = false;
    report.Warn(fmt::format("the admin API's destinations cannot be listed: {}", error.what()));
  }
  if (names.empty()) report.Warn("there is no destination; add NAME/instance.properties");
  ReplicaIds ids;
  for (const std::string& name : names) {
    on_finding({Finding::Kind::kDestination, name});
    report.Run("configuration", [&] {
      CheckLoaded(stores, knows_owners ? stores.Load(name) : configuration.LoadDestination(name),
                  ids, report);
    });
  }
  return report.failures();
}

size_t Check(Stores& stores, const config::Loaded<config::DestinationSettings>& loaded,
             const std::function<void(const Finding&)>& on_finding) {
  Report report(on_finding);
  ReplicaIds ids;
  report.Run("configuration", [&] { CheckLoaded(stores, loaded, ids, report); });
  return report.failures();
}

size_t CheckOutput(Stores& stores, const config::DestinationSettings& settings,
                   const std::string& output,
                   const std::function<void(const Finding&)>& on_finding) {
  if (!settings.outputs.contains(output))
    throw NotFound(fmt::format("{} has no output {}", settings.name, output));
  Report report(on_finding);
  const auto record =
      stores.OpenCursors(settings)->Load().value_or(coordinator::DestinationRecord());
  CheckOneOutput(settings, settings.outputs.at(output), record, report);
  if (report.failures() > 0) return report.failures();
  report.Run("source", [&] {
    CheckTablesOf(settings, settings.outputs.at(output), record, ListSourceTables(settings, record),
                  report);
  });
  return report.failures();
}

std::vector<SourceTable> ListSourceTables(const config::DestinationSettings& settings,
                                          const coordinator::DestinationRecord& record) {
  const filter::TableFilter filter = destination::OptionsOf(settings).tables;
  source::Source source(settings.SourceAt(record.standby), std::stop_token());
  std::map<tsdb::TableName, uint64_t> rows;
  for (const auto& row : source.sql().Query(
           "SELECT table_schema, table_name, table_rows FROM information_schema.tables"))
    rows[{row.at(0), row.at(1)}] = NumberOrZero(row.at(2));
  std::vector<SourceTable> tables;
  for (const tsdb::TableName& name : source::ListTables(source)) {
    if (apply::IsNeverCopied(name.database) || filter.own.Matches(name.database, name.table))
      continue;
    tables.push_back({name, rows[name], filter.Allows(name.database, name.table)});
  }
  return tables;
}

std::vector<tsdb::TableName> TablesOf(const config::OutputSettings& output,
                                      const std::vector<SourceTable>& all) {
  const filter::TablePatterns patterns(output.filter);
  std::vector<tsdb::TableName> tables;
  for (const SourceTable& table : all) {
    if (table.is_delivered &&
        (patterns.empty() || patterns.Matches(table.name.database, table.name.table)))
      tables.push_back(table.name);
  }
  return tables;
}

}  // namespace millrace::admin
