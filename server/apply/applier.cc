#include "server/apply/applier.h"

#include "proto/crypto.h"
#include "proto/error.h"

namespace millrace::apply {
namespace {

using client::Change;
using client::Unit;

bool IsForTarget(const Unit& unit) {
  bool wanted = false;
  unit.ForEachChange(
      [&wanted](const Change& change) { wanted |= !IsPassedOver(change.database()); });
  return wanted;
}

}  // namespace

Applier::Applier(ApplySettings settings)
    : settings_(std::move(settings)),
      mapping_(settings_.mapping),
      catalog_(settings_.target),
      records_(settings_.target, settings_.destination, settings_.client_id),
      conflicts_(settings_.target, mapping_, catalog_),
      governor_(settings_.target, mapping_, records_, settings_.ddl) {
  for (size_t worker = 0; worker < settings_.workers; ++worker)
    sessions_.emplace_back(settings_.target);
}

void Applier::Prepare(client::Options& options) {
  options.destination = settings_.destination;
  options.client_id = records_.Open();
  options.exact = true;
  options.order = client::Order::kTransaction;
  options.workers = settings_.workers;
  options.write_sets = [this](std::span<const Unit> units) {
    for (const Unit& unit : units) {
      if (IsForTarget(unit)) records_.RequireSameHistory(unit);
    }
    return conflicts_.Of(units);
  };
  options.on_connect = [this, is_elected = options.zookeeper.has_value()] {
    records_.TakeOver(is_elected);
    catalog_.Forget();
  };
}

void Applier::Handle(const client::Work& work) {
  if (work.attempt > 1) catalog_.Forget();  // An operator may have mended the target.
  std::vector<const Unit*> units;
  std::vector<std::string> last_words;
  AppliedSet ranges;
  for (const Unit* unit : work.units) {
    if (!IsForTarget(*unit)) {
      records_.PassOver(*unit);
      continue;
    }
    // The others have passed this in stream order, as their write sets were found.
    if (unit->has_statement() || unit->is_spilled()) records_.RequireSameHistory(*unit);
    if (records_.Has(*unit)) {
      ++repeats_;
    } else {
      if (unit->has_statement()) last_words = RunStatements(*unit, work.stop);
      units.push_back(unit);
      ranges.Add(RangeOf(*unit));
    }
  }
  if (units.empty()) return;
  std::optional<uint64_t> rows;
  try {
    rows = Commit(work, units, ranges, last_words, RowWriter::Manner::kBulk);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable || error.kind() == ErrorKind::kCancelled) throw;
  }
  if (!rows) rows = Commit(work, units, ranges, last_words, RowWriter::Manner::kRowByRow);
  records_.Confirm(ranges);
  transactions_ += units.size();
  rows_ += *rows;
}

// Returns the SQL that goes with the unit's record.
std::vector<std::string> Applier::RunStatements(const Unit& unit, const std::stop_token& stop) {
  constexpr size_t kIdBytes = 6;
  std::vector<std::string> last_words;
  unit.ForEachChange([&](const Change& change) {
    if (change.is_row() || IsPassedOver(change.database())) return;
    const client::Entry& entry = change.entry();
    if (change.operation() == client::Operation::kStatement) {
      Fail(ErrorKind::kRefused,
           "the change at {}:{} was logged as a statement, and only rows can be applied; keep "
           "binlog_format at ROW",
           entry.file, entry.offset);
    }
    // A load that starts again has a new origin.
    const std::string place =
        RoleOf(entry) == LoadRole::kLoaded
            ? QuoteTable({std::string(entry.database), std::string(entry.table)})
            : fmt::format("{}/{}/{}", unit.identity().origin, unit.identity().number,
                          last_words.size());
    const std::string id = ToHex(Sha256(records_.name_literal() + "/" + place).substr(0, kIdBytes));
    governor_.Apply(entry, id, stop);
    catalog_.Forget();
    last_words.push_back(governor_.ForgetSql(id));
  });
  return last_words;
}

// Returns how many rows it wrote.
uint64_t Applier::Commit(const client::Work& work, const std::vector<const Unit*>& units,
                         const AppliedSet& ranges, const std::vector<std::string>& last_words,
                         RowWriter::Manner manner) {
  uint64_t rows = 0;
  sessions_[work.worker].Use([&](source::SqlConnection& sql) {
    if (!records_.Begin(sql, ranges)) return;
    Binder binder(mapping_, catalog_);
    RowWriter writer(sql, manner);
    const auto write = [&](const Change& change) {
      if (!change.is_row() || IsPassedOver(change.database())) return;
      if (work.stop.stop_requested() && units.front()->is_spilled())
        Fail(ErrorKind::kCancelled, "stopped");
      const BoundRow& row = binder.Bind(change);
      if (row.role == LoadRole::kBeside || row.role == LoadRole::kUnfinished)
        writer.Write(CascadesOf(change, mapping_, catalog_, writer.quoter()));
      if (!row.table) return;
      if (row.table->has_triggers && !settings_.allows_triggers) {
        Fail(ErrorKind::kRefused,
             "{} has triggers on the target, and what the source's triggers wrote arrives as rows "
             "already; drop them, or pass --allow-triggers",
             row.table->name.ToString());
      }
      if (!row.table->is_transactional && manner == RowWriter::Manner::kBulk) {
        Fail(ErrorKind::kRefused, "a bulk write could not be rolled back for a second try");
      }
      writer.Write(row);
      ++rows;
    };
    for (const Unit* unit : units) unit->ForEachChange(write);
    writer.Flush();
    for (const std::string& statement : last_words) sql.Execute(statement);
    sql.Execute("COMMIT");
  });
  return rows;
}

}  // namespace millrace::apply
