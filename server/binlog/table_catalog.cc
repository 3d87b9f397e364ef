#include "server/binlog/table_catalog.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/error.h"
#include "server/binlog/aliyun_tables.h"
#include "server/binlog/table_difference.h"
#include "server/rows/mapped_column.h"

namespace millrace::binlog {
namespace {

constexpr size_t kLeastDdlBetweenTrims = 1024;

std::string IdentityOf(const GroupReader& reader) {
  const Group& group = reader.group();
  if (group.gtid != nullptr) return group.gtid->gtid().ToString();
  const Position& position = reader.position();
  return fmt::format("{}/{}:{}", position.server_uuid, position.file, group.start.offset);
}

rows::TableMapHead MapOf(const TableCatalog::Entry& entry) {
  return {0, entry.name.database, entry.name.table, entry.columns, entry.of_mariadb};
}

std::string NotKnown(const tsdb::TableName& table, std::string_view reason) {
  return fmt::format("the definition of {} at this point is not known ({})", table.ToString(),
                     reason);
}

bool HasLabels(const tsdb::Table& table) {
  return std::ranges::any_of(table.columns, [](const tsdb::Column& column) {
    return column.type == tsdb::ColumnType::kEnum || column.type == tsdb::ColumnType::kSet;
  });
}

// Whether the group was already in the binlog when the first checkpoint was read from the source.
// Comparing the times rules out a binlog that was reset since.
bool PrecedesReading(const GroupReader& reader, const tsdb::Origin& origin) {
  const Position& position = reader.position();
  const std::optional<Position>& end = origin.read_at;
  return end && end->server_uuid == position.server_uuid && IsAhead(*end, position) &&
         reader.group().start.timestamp <= end->timestamp;
}

[[noreturn]] void FailDiffering(const tsdb::TableName& table, const LiveDifference& difference,
                                const GroupReader& reader) {
  const Position& position = reader.position();
  Fail({ErrorKind::kRefused, Cause::kUnknownTable},
       "DDL that bypassed the binlog has changed {} on this server: {}; if it ran before these "
       "rows of {:%F %T} UTC, give the CREATE TABLE that it left to `millrace schema set {} --at "
       "{}`, and if it ran later, give its own position or time to --at",
       table.ToString(), FindDifference(*difference.expected, *difference.live).value_or(""),
       fmt::gmtime(std::time_t{reader.group().start.timestamp}), ShellWord(table.ToString()),
       ShellWord(fmt::format("{}:{}", position.file, position.offset)));
}

}  // namespace

tsdb::Origin OriginOf(const Event& event, const GroupReader& reader) {
  tsdb::Origin origin{IdentityOf(reader), reader.position()};
  if (origin.after.gtids) origin.after.gtids->Add(reader.group().gtid->gtid());
  origin.after.offset = event.place.offset + event.place.length;
  origin.after.timestamp = event.place.timestamp;
  origin.after.server_id = event.place.server_id;
  return origin;
}

TableCatalog::TableCatalog(tsdb::History& history, const DecodeOptions& options, ChangeSink& sink,
                           Lookups& lookups)
    : history_(history), options_(options), sink_(sink), lookups_(lookups) {}

void TableCatalog::StartAt(const Position& from) {
  for (const tsdb::Replacement& replacement : history_.Replacements()) {
    if (tsdb::LeadsTo(from, replacement.origin.after)) ahead_.push_back(replacement);
  }
  first_file_created_ = from.file_created;
}

void TableCatalog::ApplyReplacements(const Position& position) {
  if (first_file_created_ == 0) first_file_created_ = position.file_created;
  // A binlog that was reset since gives out the same positions again.
  std::erase_if(ahead_, [this](const auto& each) { return each.time < first_file_created_; });
  for (auto each = ahead_.begin(); each != ahead_.end();) {
    if (!position.ProvablyCovers(each->origin.after)) {
      ++each;
      continue;
    }
    const auto model = history_.schema().Find(each->table);
    const auto replaced = schema().Preview(each->table, each->create);
    if (!model || !replaced || *model != *replaced) {
      history_.DefineTable(each->table, each->create, each->origin);
      ++generation_;
    }
    each = ahead_.erase(each);
  }
}

// A source that restarts gives out the same table ids again.
void TableCatalog::WatchForRestart(const Event& event) {
  if (event.type == EventType::kRotate) {
    rotated_ |= event.in_file;
  } else if (!std::exchange(rotated_, false)) {
    for (auto& [key, entry] : entries_) entry.confirmed = false;
  }
}

TableCatalog::Entry& TableCatalog::Note(const rows::TableMapHead& map) {
  // The two names lie side by side in the event, with a NUL and a length between them.
  const std::string_view key(map.database.data(), map.table.data() + map.table.size());
  auto found = entries_.find(key);
  if (found == entries_.end()) {
    Entry entry{.name = {std::string(map.database), std::string(map.table)},
                .allowed = options_.tables.Allows(map.database, map.table)};
    found = entries_.emplace(key, std::move(entry)).first;
  }
  Entry& entry = found->second;
  if (!entry.allowed) {
    entry.cascades = options_.copy && sink_.WantsCascadesOf(entry.name);
    if (!entry.cascades) return entry;
  }
  if (std::exchange(entry.table_id, map.table_id) != map.table_id) entry.confirmed = false;
  if (entry.columns != map.columns || entry.of_mariadb != map.of_mariadb) {
    entry.columns = map.columns;
    entry.of_mariadb = map.of_mariadb;
    entry.prepared.reset();
  }
  return entry;
}

void TableCatalog::Apply(const tsdb::Statement& statement, const Event& event,
                         const GroupReader& reader) {
  const tsdb::Origin origin = OriginOf(event, reader);
  options_.masks->Follow(statement);
  history_.Apply(statement, origin);
  if (options_.on_ddl) options_.on_ddl(statement, origin);
  ++generation_;
}

// Entries of existing tables stay, since the schema bounds their number. With a fixed limit, a
// stream that cycles through more tables than that would prepare each one again every time.
void TableCatalog::ForgetDropped() {
  std::erase_if(entries_, [this](const auto& each) { return !schema().Find(each.second.name); });
  next_trim_ = generation_ + std::max(kLeastDdlBetweenTrims, entries_.size());
}

void TableCatalog::Refresh(Entry& entry, const GroupReader& reader) {
  const std::shared_ptr<const tsdb::Table> model = history_.schema().Find(entry.name);
  const bool has_changed = !entry.prepared || model != entry.model;
  if (has_changed) entry.confirmed = false;
  // EXCHANGE PARTITION passes masks on to a table whose definition stays.
  if (has_changed || options_.masks->Concerns(entry.name)) {
    entry.model = model;
    const std::optional<std::string> obstacle =
        model ? Build(entry, *model, reader.position()) : NotKnown(entry.name, "it was never seen");
    entry.follows_model = !obstacle;
    if (obstacle) FindDefinition(entry, reader, *obstacle);
  }
  entry.checked_in = generation_;
}

void TableCatalog::FindDefinition(Entry& entry, const GroupReader& reader,
                                  const std::string& obstacle) {
  const auto require = [](const std::optional<std::string>& misfit) {
    if (misfit) throw Error(ErrorKind::kRefused, *misfit);
  };
  // The identity includes the time, because a binlog reset gives out the same positions again.
  const tsdb::Origin origin{
      fmt::format("{}@{}", IdentityOf(reader), reader.group().begin.timestamp), reader.position()};
  if (const auto recorded = history_.FindDefinition(entry.name, origin.identity)) {
    if (!Adopt(entry, *recorded, origin)) return;
  }
  // A table map is no help with masks: it shows neither computed columns nor later renames.
  if (const auto logged = rows::TableFromMetadata(MapOf(entry));
      logged && !options_.masks->Concerns(entry.name)) {
    return require(Build(entry, *logged, reader.position()));
  }
  if (const auto built_in = HealthCheckTable(MapOf(entry));
      built_in && !Build(entry, *built_in, reader.position())) {
    return;
  }
  if (const auto supplied = lookups_.Supplied(entry.name, reader.position())) {
    return require(Adopt(entry, *supplied, origin));
  }
  try {
    // A known model that contradicts the map was changed without logging. The binlog then cannot
    // prove that the live definition is the one of these rows.
    const char* const bypassed = "DDL may have bypassed the binlog";
    const bool is_known = entry.model && entry.model->known();
    if (is_known && !options_.masks->LacksInputs(entry.name, *entry.model)) require(bypassed);
    const tsdb::Statement create = lookups_.Definition(entry.name, reader.position());
    if (const auto live = schema().Preview(entry.name, create);
        is_known && live && live->known() && FindDifference(*entry.model, *live)) {
      require(bypassed);
    }
    require(Adopt(entry, create, origin));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    Fail({ErrorKind::kRefused, std::min(error.cause(), Cause::kUnknownTable)}, "{}, and {}; {}",
         obstacle, error.what(), lookups_.WayOut(entry.name));
  }
}

std::optional<std::string> TableCatalog::Adopt(Entry& entry, const tsdb::Statement& create,
                                               const tsdb::Origin& origin) {
  const std::shared_ptr<const tsdb::Table> table = schema().Preview(entry.name, create);
  std::optional<std::string> misfit =
      table ? Build(entry, *table, origin.after) : "that defines a view";
  if (!misfit) {
    history_.DefineTable(entry.name, create, origin);
    entry.model = history_.schema().Find(entry.name);
    entry.follows_model = true;
    entry.confirmed = true;
  }
  return misfit;
}

std::optional<std::string> TableCatalog::Build(Entry& entry, const tsdb::Table& table,
                                               const Position& position) {
  if (!table.known()) return NotKnown(entry.name, table.unknown_reason);
  if (options_.masks->LacksInputs(entry.name, table)) {
    return fmt::format(
        "{} has masks, and it is not known which of its columns are computed from them",
        entry.name.ToString());
  }
  // An exact subscription writes to a copy of the table, which lacks Aliyun's hidden row id.
  std::optional<tsdb::Table> longer;
  if (HasRowId(entry, table, position)) longer = WithRowId(table, !options_.exact);
  const tsdb::Table& logged = longer ? *longer : table;
  try {
    entry.prepared = sink_.Prepare(
        options_.Shape(entry.name, logged, entry.hides_columns, [&](const auto& allowed) {
          const auto wanted = [&](std::string_view column) {
            return !(longer && options_.exact && column == kAliyunRowId) && allowed(column);
          };
          return rows::RowLayout(MapOf(entry), logged, options_.zone, wanted, options_.exact);
        }));
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return error.what();
  }
}

bool TableCatalog::HasRowId(const Entry& entry, const tsdb::Table& table,
                            const Position& position) {
  return MayEndInRowId(MapOf(entry), table) && lookups_.HidesRowIds(position);
}

void TableCatalog::Confirm(Entry& entry, const GroupReader& reader) {
  const Position& position = reader.position();
  if (entry.follows_model && options_.masks->Concerns(entry.name)) MaskAsLive(entry, position);
  // If the map has names, RowLayout has already checked everything but ENUM and SET labels.
  const bool is_certain = !entry.follows_model || PrecedesReading(reader, history_.origin()) ||
                          IsDefinedIn(ahead_, *entry.model, position) ||
                          (rows::ParseColumns(MapOf(entry)).has_names && !HasLabels(*entry.model));
  if (!is_certain) {
    comparing_ = true;
    const auto difference = lookups_.Compare(schema(), entry.model, position);
    if (difference && MayConcernRows(entry, *difference, position)) {
      FailDiffering(entry.name, *difference, reader);
    }
  }
  entry.confirmed = true;
}

// Unlogged DDL can make a column read a masked one without changing its name or type. So this takes
// the computed columns from the live table.
void TableCatalog::MaskAsLive(Entry& entry, const Position& position) {
  comparing_ = true;
  const std::shared_ptr<const tsdb::Table> live = lookups_.ReadLive(*entry.model, position);
  if (!live) return;
  options_.masks->Note(entry.name, live->columns);
  if (const auto misfit = Build(entry, *entry.model, position)) {
    Fail(ErrorKind::kRefused, "{}", *misfit);
  }
}

// Whether the unlogged change may have come before these rows. False if it is known to come later,
// where the stream will reach it.
bool TableCatalog::MayConcernRows(const Entry& entry, const LiveDifference& difference,
                                  const Position& position) {
  const tsdb::Table& live = *difference.live;
  if (!recorded_ahead_) recorded_ahead_ = history_.DefinitionsAfter(position);
  for (const tsdb::Table* table : {entry.model.get(), &live}) {
    if (IsDefinedIn(ahead_, *table, position) || IsDefinedIn(*recorded_ahead_, *table, position)) {
      return false;
    }
  }
  // A later change that table maps show may conceal an earlier one that they do not show.
  const bool has_names = rows::ParseColumns(MapOf(entry)).has_names;
  if (!has_names &&
      (difference.is_partial || difference.expected->columns != entry.model->columns ||
       !KeepsNamesInOrder(*entry.model, live))) {
    return true;
  }
  try {
    const rows::RowLayout fits(MapOf(entry),
                               HasRowId(entry, live, position) ? WithRowId(live, false) : live,
                               options_.zone, [](std::string_view /*column*/) { return false; });
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return false;
  }
}

bool TableCatalog::IsDefinedIn(const std::vector<tsdb::Replacement>& definitions,
                               const tsdb::Table& table, const Position& after) const {
  return std::ranges::any_of(definitions, [&](const tsdb::Replacement& each) {
    return schema().Fold(each.table) == table.name && each.time >= first_file_created_ &&
           !after.ProvablyCovers(each.origin.after);
  });
}

}  // namespace millrace::binlog
