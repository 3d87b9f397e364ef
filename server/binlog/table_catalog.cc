#include "server/binlog/table_catalog.h"

#include "proto/error.h"

namespace millrace::binlog {
namespace {

constexpr size_t kMaxEntries = 16384;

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
    if (replacement.origin.after.ProvablyCovers(from)) ahead_.push_back(replacement);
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
    tsdb::Schema trial = history_.schema();
    trial.DefineTable(each->table, each->create);
    const auto model = history_.schema().Find(each->table);
    const auto replaced = trial.Find(each->table);
    if (!model || !replaced || *model != *replaced) {
      history_.DefineTable(each->table, each->create, each->origin);
      ++generation_;
    }
    each = ahead_.erase(each);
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
  if (entry.allowed && (entry.columns != map.columns || entry.of_mariadb != map.of_mariadb)) {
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

void TableCatalog::Trim() {
  if (entries_.size() > kMaxEntries) entries_.clear();
}

void TableCatalog::Refresh(Entry& entry, const GroupReader& reader) {
  const std::shared_ptr<const tsdb::Table> model = history_.schema().Find(entry.name);
  // EXCHANGE PARTITION passes masks on to a table whose definition stays.
  if (!entry.prepared || model != entry.model || options_.masks->Concerns(entry.name)) {
    entry.model = model;
    const std::optional<std::string> obstacle =
        model ? Build(entry, *model) : NotKnown(entry.name, "it was never seen");
    if (obstacle) FindDefinition(entry, reader, *obstacle);
  }
  entry.checked_in = generation_;
}

void TableCatalog::FindDefinition(Entry& entry, const GroupReader& reader,
                                  const std::string& obstacle) {
  const auto require = [](const std::optional<std::string>& misfit) {
    if (misfit) throw Error(ErrorKind::kRefused, *misfit);
  };
  // The time keeps a definition from being taken for one of a binlog that was reset since.
  const tsdb::Origin origin{
      fmt::format("{}@{}", IdentityOf(reader), reader.group().begin.timestamp), reader.position()};
  if (const auto recorded = history_.FindDefinition(entry.name, origin.identity)) {
    if (!Adopt(entry, *recorded, origin)) return;
  }
  if (const auto logged = rows::TableFromMetadata(MapOf(entry))) {
    return require(Build(entry, *logged));
  }
  if (const auto supplied = lookups_.Supplied(entry.name, reader.position())) {
    return require(Adopt(entry, *supplied, origin));
  }
  try {
    // The binlog proves nothing about a table that was changed behind its back.
    if (entry.model && entry.model->known()) {
      Fail(ErrorKind::kRefused, "DDL may have bypassed the binlog");
    }
    require(Adopt(entry, lookups_.Definition(entry.name, reader.position()), origin));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    Fail(ErrorKind::kRefused, "{}, and {}; {}", obstacle, error.what(),
         lookups_.WayOut(entry.name));
  }
}

std::optional<std::string> TableCatalog::Adopt(Entry& entry, const tsdb::Statement& create,
                                               const tsdb::Origin& origin) {
  tsdb::Schema trial = history_.schema();
  trial.DefineTable(entry.name, create);
  const std::shared_ptr<const tsdb::Table> table = trial.Find(entry.name);
  std::optional<std::string> misfit = table ? Build(entry, *table) : "that defines a view";
  if (!misfit) {
    history_.DefineTable(entry.name, create, origin);
    entry.model = history_.schema().Find(entry.name);
  }
  return misfit;
}

std::optional<std::string> TableCatalog::Build(Entry& entry, const tsdb::Table& table) {
  if (!table.known()) return NotKnown(entry.name, table.unknown_reason);
  try {
    entry.prepared = sink_.Prepare(
        options_.Shape(entry.name, table, entry.hides_columns, [&](const auto& wanted) {
          return rows::RowLayout(MapOf(entry), table, options_.zone, wanted, options_.exact);
        }));
    return std::nullopt;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    return error.what();
  }
}

}  // namespace millrace::binlog
