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

}  // namespace

TableCatalog::TableCatalog(tsdb::History& history, const DecodeOptions& options, ChangeSink& sink,
                           Lookups& lookups)
    : history_(history), options_(options), sink_(sink), lookups_(lookups) {}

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
  if (entry.allowed && entry.columns != map.columns) {
    entry.columns = map.columns;
    entry.prepared.reset();
  }
  return entry;
}

void TableCatalog::Apply(const tsdb::Statement& statement, const Event& event,
                         const GroupReader& reader) {
  tsdb::Origin origin{IdentityOf(reader), reader.position()};
  if (origin.after.gtids) origin.after.gtids->Add(reader.group().gtid->gtid());
  origin.after.offset = event.place.offset + event.place.length;
  origin.after.timestamp = event.place.timestamp;
  origin.after.server_id = event.place.server_id;
  history_.Apply(statement, origin);
  ++generation_;
}

void TableCatalog::Trim() {
  if (entries_.size() > kMaxEntries) entries_.clear();
}

void TableCatalog::Refresh(Entry& entry, const GroupReader& reader) {
  const std::shared_ptr<const tsdb::Table> model = history_.schema().Find(entry.name);
  if (!entry.prepared || model != entry.model) {
    entry.model = model;
    const rows::TableMapHead map{0, entry.name.database, entry.name.table, entry.columns};
    const tsdb::Table table = FindDefinition(entry, map, reader);
    try {
      Build(entry, map, table);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kRefused) throw;
      const std::optional<tsdb::Table> logged = rows::TableFromMetadata(map);
      if (!logged) throw;
      Build(entry, map, *logged);
    }
  }
  entry.checked_in = generation_;
}

tsdb::Table TableCatalog::FindDefinition(Entry& entry, const rows::TableMapHead& map,
                                         const GroupReader& reader) {
  if (entry.model && entry.model->known()) return *entry.model;
  if (std::optional<tsdb::Table> logged = rows::TableFromMetadata(map)) return *std::move(logged);
  try {
    const tsdb::Statement create = lookups_.Definition(entry.name, reader.position());
    history_.DefineTable(entry.name, create, {IdentityOf(reader), reader.position()});
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kRefused) throw;
    Fail(ErrorKind::kRefused, "the definition of {} at this point is not known ({}), and {}",
         entry.name.ToString(), entry.model ? entry.model->unknown_reason : "it was never seen",
         error.what());
  }
  entry.model = history_.schema().Find(entry.name);
  if (!entry.model->known()) {
    Fail(ErrorKind::kRefused, "the definition of {} is not understood: {}", entry.name.ToString(),
         entry.model->unknown_reason);
  }
  return *entry.model;
}

void TableCatalog::Build(Entry& entry, const rows::TableMapHead& map, const tsdb::Table& table) {
  entry.hides_columns = false;
  const auto wanted = [&](std::string_view column) {
    const bool allowed = options_.columns.Allows(map.database, map.table, column);
    entry.hides_columns |= !allowed;
    return allowed;
  };
  entry.prepared = sink_.Prepare(rows::RowLayout(map, table, options_.zone, wanted));
}

}  // namespace millrace::binlog
