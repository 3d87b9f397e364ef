#include "server/admin/outputs.h"

#include "base/text.h"
#include "coordinator/succession.h"
#include "server/apply/records/record_tables.h"
#include "server/config/key_readers.h"
#include "server/config/keys.h"
#include "server/destination/output_cursors.h"

namespace millrace::admin {
namespace {

const config::OutputSettings& RequireCopy(const AdminContext& context, const std::string& name) {
  const config::OutputSettings* output = context.FindOutput(context.IdOfOutput(name));
  if (output == nullptr || !output->copy)
    Fail(ErrorKind::kRefused, "{} is no running mysql output, and only those hold statements",
         name);
  if (!output->obstacle.empty())
    Fail(ErrorKind::kRefused, "this node cannot reach its target: {}", output->obstacle);
  return *output;
}

// Returns false if the destination is not one that has to be held back before its first start.
bool SetOnHold(Stores& stores, const std::string& name, bool paused) {
  const auto managed = stores.FindManaged(name);
  if (!managed) return false;
  if (!managed->is_on_hold) {
    const auto record = stores.OpenCursors(stores.configuration().LoadStorage(name, false))->Load();
    if (!paused || (record && record->IsWorthStoring())) return false;
  }
  stores.managed().Edit(name, [paused](std::optional<coordinator::ManagedDefinition>& definition) {
    if (definition) definition->is_on_hold = paused;
  });
  return true;
}

void StorePause(AdminContext& context, const std::optional<std::string>& name, bool paused) {
  const config::OutputSettings* output =
      name ? context.FindOutput(context.IdOfOutput(*name)) : nullptr;
  if (!context.record().IsWorthStoring()) {
    if (!paused) return;
    Fail(ErrorKind::kRefused, "{} has not started yet, so there is nothing to pause",
         context.settings().name);
  }
  context.Edit([&](coordinator::DestinationRecord& record) {
    if (!name) {
      record.paused = paused;
      return;
    }
    if (!record.outputs.contains(*name)) {
      if (output == nullptr)
        throw NotFound(fmt::format("the output {} was removed just now", *name));
      if (const std::string conflict = destination::ConflictOf(*output, record); !conflict.empty())
        Fail(ErrorKind::kRefused, "output {}: {}", *name, conflict);
      record.outputs[*name] = {.type = output->type, .client_id = output->client_id};
    }
    record.outputs.at(*name).paused = paused;
  });
}

}  // namespace

Properties PropertiesOfOutput(const Properties& destination, const std::string& output) {
  Properties properties;
  for (const auto& [key, value] : destination) {
    if (const auto parts = config::SplitOutputKey(key); parts && parts->name == output)
      properties[std::string(parts->rest)] = value;
  }
  return properties;
}

Properties WithOutput(Properties destination, const std::string& output,
                      const Properties& properties) {
  config::CheckOutputName(output);
  const config::OutputSettings named{.name = output};
  std::erase_if(destination,
                [&named](const auto& each) { return each.first.starts_with(named.key("")); });
  for (const auto& [key, value] : properties) destination[named.key(key)] = value;
  return destination;
}

config::DestinationSettings ValidateOutput(Stores& stores, const std::string& destination,
                                           const std::string& output, Properties properties) {
  properties.try_emplace("type", "");
  const Properties all =
      WithOutput(RequireManaged(stores, destination).current().properties, output, properties);
  return ValidateDestination(stores, destination, all).settings;
}

Change EditOutput(Stores& stores, const std::string& destination, const std::string& output,
                  const std::function<void(Properties&)>& change, const EditOptions& options) {
  bool is_new = false;
  const auto edit = [&](Properties& all) {
    Properties own = PropertiesOfOutput(all, output);
    is_new = own.empty();
    change(own);
    own.try_emplace("type", "");  // Without any key, the output would be taken out, not refused.
    all = WithOutput(std::move(all), output, own);
  };
  Change result = EditDestination(stores, destination, edit, options);
  result.created = is_new;
  return result;
}

void SetPaused(Stores& stores, const std::string& destination,
               const std::optional<std::string>& output, bool paused) {
  config::CheckDestinationName(destination);
  if (paused && stores.clustered()) {
    const auto outdated =
        coordinator::OutdatedCandidates(stores.zk(), coordinator::ZkPaths(destination));
    if (!outdated.empty())
      Fail(ErrorKind::kRefused, "a node that would ignore a pause may lead; upgrade or stop {}",
           Join(outdated, ", "));
  }
  if (output || !SetOnHold(stores, destination, paused)) {
    AdminContext context(stores, destination, [](const std::string&) {});
    StorePause(context, output, paused);
  }
  stores.NoteChange(destination);
}

std::vector<apply::PendingStatement> ListStatements(const AdminContext& context,
                                                    const std::string& output) {
  const config::OutputSettings& settings = RequireCopy(context, output);
  for (apply::ApplierStatus& applier : apply::ListAppliers(settings.copy->target)) {
    if (applier.name == apply::RecordName(context.settings().name, settings.client_id))
      return std::move(applier.statements);
  }
  return {};
}

std::string DecideStatement(const AdminContext& context, const std::string& output,
                            const std::string& id, bool approved) {
  const auto is_it = [&id](const apply::PendingStatement& each) {
    return each.is_held && each.id == id;
  };
  if (std::ranges::none_of(ListStatements(context, output), is_it))
    throw NotFound(fmt::format("output {} holds no statement {}", output, id));
  return apply::DecideStatement(RequireCopy(context, output).copy->target, id, approved);
}

}  // namespace millrace::admin
