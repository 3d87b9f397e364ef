#include "server/admin/removal.h"

#include "base/text.h"
#include "coordinator/status_file.h"
#include "coordinator/zk_paths.h"
#include "server/admin/cursors.h"
#include "server/admin/outputs.h"
#include "server/admin/waiting.h"
#include "server/apply/records/record_tables.h"
#include "server/destination/takeover.h"

namespace millrace::admin {
namespace {

using coordinator::DestinationRecord;

constexpr std::chrono::seconds kStopPatience{20};

void NoteLossOf(int16_t id, const DestinationRecord& record, Removal& removal) {
  if (record.HasCursor(id)) {
    removal.losses.push_back(fmt::format(
        "The cursor of {}, at {}. If it comes back, it skips all from there to the present.",
        record.LabelOf(id), record.consumers.at(id).cursor->position.Brief()));
  }
  const auto output = record.outputs.find(record.OutputOf(id));
  if (output == record.outputs.end()) return;
  if (const size_t rows = output->second.set_aside.size(); rows > 0)
    removal.losses.push_back(fmt::format("The list of {} that output {} has set aside.",
                                         Counted(rows, "row"), output->first));
  if (output->second.type == "mysql")
    removal.losses.push_back(fmt::format(
        "The records of output {} on its target. The copied tables stay.", output->first));
}

// A target may be gone for good, and that must not keep anything from being removed.
void ForgetOnTarget(const config::DestinationSettings& settings, const std::string& name,
                    const coordinator::OutputRecord& stored, Removal& removal) {
  // If it has never subscribed, records of that name are another installation's.
  if (stored.type != "mysql" || stored.is_new) return;
  const std::string record = apply::RecordName(settings.name, stored.client_id);
  try {
    const auto output = settings.outputs.find(name);
    if (output == settings.outputs.end() || !output->second.copy ||
        !output->second.obstacle.empty())
      Fail(ErrorKind::kRefused, "its address and login are not known here");
    const config::MysqlSettings& target = output->second.copy->target;
    if (std::ranges::count(apply::ListAppliers(target), record, &apply::ApplierStatus::name) > 0)
      apply::ForgetApplier(target, record);
  } catch (const Error& error) {
    removal.notes.push_back(
        fmt::format("The target of output {} keeps its records ({}); run `millrace apply --target "
                    "URL --forget {}`.",
                    name, error.what(), ShellWord(record)));
  }
}

// Only our own files go, since the data folder may be a conf folder too.
void DeleteFiles(const config::DestinationSettings& storage) {
  std::error_code ignored;
  const std::string history = storage.history.file.filename();
  for (const std::string& file :
       {history + "-wal", history + "-shm", history + "-journal", history,
        std::string(coordinator::kStatusFileName), std::string("meta.dat.adopted"),
        std::string("meta.write.lock"), std::string("meta.lock"), std::string("meta.dat")}) {
    std::error_code error;
    std::filesystem::remove(storage.data_folder / file, error);
    if (error)
      Fail(ErrorKind::kUnavailable, "cannot delete {}: {}", (storage.data_folder / file).string(),
           error.message());
  }
  std::filesystem::remove(storage.data_folder, ignored);  // If it is empty.
}

// Without a cursor or an id, a history of this name would be another installation's.
void ForgetHistory(const config::DestinationSettings& storage, const DestinationRecord& record) {
  if (record.installation.empty() && !record.NewestCursor()) return;
  if (std::error_code absent;
      !storage.history.shared && !std::filesystem::exists(storage.history.file, absent))
    return;
  const history::SchemaHistory schemas(storage.history, storage.name,
                                       destination::InstallationOf(record));
  schemas.store().Forget(schemas.destination());
}

std::optional<DestinationRecord> ReadEvenIfDamaged(Stores& stores,
                                                   const config::DestinationSettings& storage,
                                                   Removal& removal) try {
  return stores.OpenCursors(storage)->Load();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kCorrupt) throw;
  removal.notes.emplace_back("Its record is damaged, so its rows in a shared schema history stay.");
  return DestinationRecord();
}

}  // namespace

// The definition goes last, so that an interrupted removal can be found and finished.
Removal RemoveDestination(Stores& stores, const std::string& name, bool is_dry_run) {
  const std::optional<coordinator::ManagedDefinition> managed = stores.FindManaged(name);
  const coordinator::ZkPaths paths(name);
  config::DestinationSettings settings = stores.configuration().LoadStorage(name, !managed);
  if (!managed && (stores.IsInFiles(name) || stores.IsRunning(settings))) {
    Fail(ErrorKind::kRefused,
         "{} belongs to files; take it out of those of every node, and then remove what it has "
         "stored",
         name);
  }
  Removal removal;
  std::optional<DestinationRecord> record = ReadEvenIfDamaged(stores, settings, removal);
  if (!managed && !record &&
      !(stores.clustered() && stores.zk().Get(paths.root(), coordinator::Watch::kNo)))
    throw NotFound(fmt::format("there is no destination {}", name));
  if (!managed && stores.clustered() && !settings.history.shared) {
    Fail(ErrorKind::kRefused,
         "its schema history cannot be found; put canal.instance.tsdb.* in canal.properties, or "
         "give them with -D");
  }
  if (managed)
    removal.losses.push_back(
        fmt::format("Its definition, with {}.", Counted(managed->revisions.size(), "revision")));
  if (record) {
    for (const auto& [id, consumer] : record->consumers) NoteLossOf(id, *record, removal);
    removal.losses.emplace_back("Its schema history.");
  }
  if (is_dry_run) return removal;

  if (managed) {
    stores.managed().Edit(name, [](std::optional<coordinator::ManagedDefinition>& definition) {
      if (definition) definition->is_being_removed = true;
    });
    stores.NoteChange(name);
    try {
      settings.outputs = stores.Load(name).settings.outputs;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInvalid) throw;
    }
  }
  if (!WaitUntil(kStopPatience, [&] { return !stores.IsRunning(settings); }))
    Fail(ErrorKind::kUnavailable, "a node has not stopped {} yet; remove it again when it has",
         name);
  removal.notes.clear();
  record = ReadEvenIfDamaged(stores, settings, removal);
  if (record) {
    for (const auto& [output, stored] : record->outputs)
      ForgetOnTarget(settings, output, stored, removal);
    ForgetHistory(settings, *record);
  }
  DeleteFiles(settings);
  if (stores.clustered()) coordinator::DeleteTree(stores.zk(), paths.root(), paths.managed());
  if (managed) stores.managed().Edit(name, [](auto& definition) { definition.reset(); });
  if (stores.clustered()) {
    for (const std::string& path : {paths.ours(), paths.root()})
      stores.zk().Commit({{coordinator::Op::Kind::kDelete, path}});
  }
  stores.NoteChange(name);
  return removal;
}

Removal RemoveOutput(Stores& stores, const std::string& destination, const std::string& output,
                     const EditOptions& options, bool is_dry_run) {
  Removal removal;
  const auto note = [&removal](const std::string& text) { removal.notes.push_back(text); };
  const AdminContext before(stores, destination, note);
  const int16_t id = before.IdOfOutput(output);
  const bool is_defined = before.settings().outputs.contains(output);
  if (is_defined) {
    const auto managed = stores.FindManaged(destination);
    const auto without =
        managed ? WithOutput(managed->current().properties, output, {}) : Properties();
    if (!managed || stores.configuration()
                        .LoadManaged(destination, without, 1, false)
                        .settings.outputs.contains(output)) {
      Fail(ErrorKind::kRefused,
           "output {} belongs to files; take its keys out of those, and then remove what it has "
           "stored",
           output);
    }
  }
  if (before.record().outputs.contains(output))
    NoteLossOf(before.record().outputs.at(output).client_id, before.record(), removal);
  if (is_dry_run) return removal;

  if (is_defined)
    EditDestination(
        stores, destination, [&output](Properties& all) { all = WithOutput(all, output, {}); },
        options);
  AdminContext context(stores, destination, note);
  const auto has_stopped = [&] {
    context.Reread();
    return !context.record().settings.contains(
               config::OutputSettings{.name = output}.key("type")) ||
           !stores.IsRunning(context.settings());
  };
  if (!WaitUntil(kStopPatience, has_stopped))
    Fail(ErrorKind::kUnavailable,
         "the leader still runs output {}; remove it again when it has stopped", output);
  if (!context.record().outputs.contains(output)) return removal;
  const coordinator::OutputRecord stored = context.record().outputs.at(output);
  ForgetOnTarget(before.settings(), output, stored, removal);
  if (context.record().consumers.contains(stored.client_id)) {
    Apply(context, PlanRemoval(context, stored.client_id));
  } else {
    context.Edit([&](DestinationRecord& record) {
      record.outputs.erase(output);
      record.previous.erase(id);
    });
  }
  stores.NoteChange(destination);
  return removal;
}

Removal RemoveClient(Stores& stores, const std::string& destination, int16_t client_id,
                     bool is_dry_run) {
  Removal removal;
  AdminContext context(stores, destination,
                       [&removal](const std::string& text) { removal.notes.push_back(text); });
  if (context.FindOutput(client_id) != nullptr || !context.record().OutputOf(client_id).empty())
    Fail(ErrorKind::kRefused, "that is {}; remove it as an output", context.LabelOf(client_id));
  if (!context.record().consumers.contains(client_id))
    throw NotFound(fmt::format("{} has no client {}", destination, client_id));
  NoteLossOf(client_id, context.record(), removal);
  if (!is_dry_run) Apply(context, PlanRemoval(context, client_id));
  return removal;
}

}  // namespace millrace::admin
