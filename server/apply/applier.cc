#include "server/apply/applier.h"

#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "server/apply/target/empty_target.h"
#include "tsdb/fold_case.h"

namespace millrace::apply {
namespace {

using client::Change;
using client::Unit;

bool IsForTarget(const Unit& unit) {
  bool wanted = false;
  unit.ForEachChange(
      [&wanted](const Change& change) { wanted |= !IsNeverCopied(change.database()); });
  return wanted;
}

// Warns if the filter or a --map rule matches none of `tables`, the value of exact::kTables. That
// is not an error, since the table may be created later.
void WarnOfUnmatchedOptions(std::string_view tables, const Mapping& mapping) {
  std::vector<tsdb::TableName> names;
  for (const nlohmann::json& item : nlohmann::json::parse(tables))
    names.push_back({item.at(0), item.at(1)});
  if (names.empty()) {
    return spdlog::warn(
        "the filters pass none of the tables that the source has so far; a pattern matches "
        "schema.table as a whole, as 'shop\\..*' does");
  }
  for (const std::string& name : mapping.NamesBeyond(names))
    spdlog::warn("--map names {}, and the filters pass no such table so far", name);
}

}  // namespace

Applier::Applier(ApplySettings settings) : settings_(std::move(settings)) {
  // A new connection may have reached another server, or one that has crashed.
  const auto check = [this](mysql::SqlConnection& sql) {
    applied_log_.receipts().RequireKept(sql);
  };
  for (size_t worker = 0; worker < settings_.workers; ++worker)
    sessions_.push_back({TargetSession(settings_.target, check), TargetSession(settings_.target)});
}

void Applier::Prepare(client::Options& options) {
  options.destination = settings_.destination;
  options.client_id = client_id_ = applied_log_.Open();
  catalog_.SetFilter({"", "", options.filter});  // It refuses a bad pattern at once.
  options.exact = true;
  options.copy = true;
  options.order = client::Order::kTransaction;
  options.workers = settings_.workers;
  options.write_sets = [this](std::span<const Unit> units) {
    for (const Unit& unit : units) {
      if (IsForTarget(unit)) applied_log_.RequireSameHistory(unit);
    }
    return conflicts_.Of(units);
  };
  options.on_connect = [this, is_elected = options.zookeeper.has_value()] {
    applied_log_.TakeOver(is_elected);
  };
  options.copy_hooks = {.resumes = [this] { return applied_log_.receipts().has_applied(); },
                        .on_subscribed = [this](const Subscribed& answer) { Resume(answer); },
                        .reached = [this] { return applied_log_.receipts().reached(); },
                        .refill =
                            [this] {
                              applied_log_.receipts().RequireNoLoss();  // Also while idle.
                              return memory_.refill();
                            },
                        .receipt = [this] { return applied_log_.receipts().latest(); }};
}

void Applier::Resume(const Subscribed& subscribed) {
  applied_log_.RequireOwnCursor(subscribed);
  catalog_.SetFilter(subscribed.filter);
  memory_.Open(RecordName(settings_.destination, client_id_));
  if (!std::exchange(has_resumed_, true) && !subscribed.receipt.empty() &&
      !settings_.allows_empty_target)
    LogIfCopyIsGone(settings_.target, catalog_, SnapshotCommand());
}

std::string Applier::SnapshotCommand() const {
  return fmt::format("millrace snapshot {} --conf DIR --client-id {} --tables",
                     ShellWord(settings_.destination), client_id_);
}

void Applier::Handle(const client::Work& work) {
  if (work.attempt > 1) {
    catalog_.Forget();  // An operator may have mended the target.
    memory_.CheckForRestart();
    sessions_[work.worker].transactions.Use(
        [this](mysql::SqlConnection& sql) { applied_log_.EndAbandonedSessions(sql); });
  }
  std::vector<const Unit*> units;
  std::vector<std::string> cleanup;
  AppliedSet ranges;
  for (const Unit* unit : work.units) {
    if (unit->has_statement() && TakeNotice(*unit)) continue;
    if (!IsForTarget(*unit)) {
      applied_log_.PassOver(*unit);
      continue;
    }
    WarnOfUnmatchedColumns(*unit);
    // Other units were checked in stream order, by the write_sets hook.
    if (unit->has_statement() || unit->is_spilled()) applied_log_.RequireSameHistory(*unit);
    if (applied_log_.IsRepeat(*unit)) {
      ++repeats_;
    } else {
      if (unit->has_statement()) cleanup = RunStatements(*unit, work.stop);
      units.push_back(unit);
      ranges.Add(RangeOf(*unit));
    }
  }
  if (units.empty()) return;
  // If the bulk write is refused, a second try writes row by row, and can name the row at fault.
  std::optional<uint64_t> rows;
  try {
    rows = Commit(work, units, ranges, cleanup, RowWriter::Mode::kBulk);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable || error.kind() == ErrorKind::kCancelled) throw;
  }
  try {
    if (!rows) rows = Commit(work, units, ranges, cleanup, RowWriter::Mode::kRowByRow);
  } catch (const RowRefused&) {
    if (!settings_.set_aside) throw;
    catalog_.Forget();  // No row is offered because of a definition that has been mended since.
    rows = Commit(work, units, ranges, cleanup, RowWriter::Mode::kRowByRow, settings_.set_aside);
  }
  applied_log_.Confirm(ranges);
  transactions_ += units.size();
  rows_ += *rows;
}

// Handles a notice from the server about its snapshots. Returns false for any other unit.
bool Applier::TakeNotice(const Unit& unit) {
  bool is_notice = false;
  unit.ForEachChange([&](const Change& change) {
    if (change.is_row()) return;
    const client::Entry& entry = change.entry();
    is_notice =
        entry.Prop(exact::kUnloaded) || entry.Prop(exact::kLoaded) || entry.Prop(exact::kRefilled);
    if (const auto id = entry.Prop(exact::kRefilled)) memory_.FinishRefill(*id);
    if (const auto filter = entry.Prop(exact::kFilter))
      catalog_.SetFilter(nlohmann::json::parse(*filter).get<FilterText>());
    if (entry.Prop(exact::kLoaded)) spdlog::info("the snapshot is complete");
    if (const auto tables = entry.Prop(exact::kTables)) WarnOfUnmatchedOptions(*tables, mapping_);
    if (!entry.Prop(exact::kUnloaded) || settings_.allows_empty_target) return;
    RequireFilledTarget(settings_.target, mapping_, entry, SnapshotCommand());
  });
  return is_notice;
}

// Warns if a --map rule names a column that the first row inserted into its table lacks.
void Applier::WarnOfUnmatchedColumns(const Unit& unit) {
  if (are_rules_checked_) return;
  unit.ForEachChange([this](const Change& change) {
    if (change.operation() != Operation::kInsert) return;
    const MutexLock lock(rules_mutex_);
    auto rules = unchecked_rules_.extract(SourceTableOf(change.entry()));
    if (!rules) return;
    are_rules_checked_ = unchecked_rules_.empty();
    for (const client::Column& value : change.after())
      rules.mapped().erase(tsdb::FoldCase(value.name));
    for (const std::string& column : rules.mapped())
      spdlog::warn("--map names {}.{}, and the rows have no such column", rules.key().ToString(),
                   column);
  });
}

// Runs the unit's DDL. Returns cleanup SQL for the transaction that records the unit as applied.
std::vector<std::string> Applier::RunStatements(const Unit& unit, const std::stop_token& stop) {
  std::vector<std::string> cleanup;
  unit.ForEachChange([&](const Change& change) {
    if (change.is_row() || IsNeverCopied(change.database())) return;
    const client::Entry& entry = change.entry();
    if (entry.Prop(exact::kReplaces)) return;  // TransactionWriter runs this TRUNCATE.
    if (change.operation() == Operation::kStatement) {
      Fail(ErrorKind::kRefused,
           "the change at {}:{} was logged as a statement, and only rows can be applied; keep "
           "binlog_format at ROW",
           entry.file, entry.offset);
    }
    // A restarted snapshot has a new origin, so its statements are identified by their table.
    const std::string place = RoleOf(entry) == SnapshotRole::kLoaded
                                  ? QuoteTable(SourceTableOf(entry))
                                  : fmt::format("{}/{}/{}", unit.identity().origin,
                                                unit.identity().number, cleanup.size());
    const std::string id = applied_log_.StatementId(place);
    if (!staging_.Take(entry, id, stop)) ddl_applier_.Apply(entry, id, stop);
    catalog_.Forget();
    memory_.NoteDdl(mapping_.Table(SourceTableOf(entry)));
    cleanup.push_back(ddl_applier_.ForgetSql(id));
  });
  return cleanup;
}

// Returns how many rows it wrote.
uint64_t Applier::Commit(const client::Work& work, const std::vector<const Unit*>& units,
                         const AppliedSet& ranges, const std::vector<std::string>& cleanup,
                         RowWriter::Mode mode, const SetAside& set_aside) {
  uint64_t rows = 0;
  Sessions& sessions = sessions_[work.worker];
  sessions.transactions.Use([&](mysql::SqlConnection& sql) {
    if (!applied_log_.Begin(sql, ranges)) return;
    RowWriter row_writer(sql, sessions.transactions.packet_bytes(), zones_, mode);
    TransactionWriter writer({.mapping = mapping_,
                              .catalog = catalog_,
                              .zones = zones_,
                              .applied_log = applied_log_,
                              .allows_triggers = settings_.allows_triggers,
                              .refills_memory = memory_.are_refilling(),
                              .set_aside = set_aside},
                             row_writer, sessions.journaled, work.stop);
    for (const Unit* unit : units) rows += writer.Write(*unit);
    row_writer.Flush();
    for (const std::string& statement : cleanup) sql.Execute(statement);
    sql.Execute("COMMIT");
  });
  return rows;
}

}  // namespace millrace::apply
