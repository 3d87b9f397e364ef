#include <unistd.h>

#include "coordinator/succession.h"
#include "server/admin/cluster.h"
#include "server/admin/listing.h"
#include "server/admin/outputs.h"
#include "server/api/answers.h"
#include "server/api/operations.h"
#include "server/config/secrets.h"

namespace millrace::api {
namespace {

// The properties in the call, or else those in force.
config::Loaded<config::DestinationSettings> SettingsToTry(Call& call) {
  if (!call.Has("properties")) return call.stores.Load(call.destination());
  return admin::ValidateDestination(call.stores, call.destination(), call.PropertiesOver({}));
}

Json SetPaused(Call& call, bool paused) {
  admin::SetPaused(call.stores, call.destination(),
                   call.names.size() > 1 ? std::optional(call.names[1]) : std::nullopt, paused);
  return {{"paused", paused}};
}

bool IsWritable(std::filesystem::path folder) {
  for (std::error_code ignored;
       folder.has_relative_path() && !std::filesystem::exists(folder, ignored);)
    folder = folder.parent_path();
  return ::access(folder.c_str(), W_OK) == 0;
}

}  // namespace

Json GetServer(Call& call) {
  const bool clustered = call.stores.clustered();
  Json nodes = Json::array();
  if (clustered) {
    const std::vector<coordinator::Lead> leads = coordinator::ReadLeads(call.stores.zk());
    for (const std::string& address : call.stores.zk().Children(coordinator::kServersPath))
      nodes.push_back({{"address", address},
                       {"leads", std::ranges::count(leads, address, &coordinator::Lead::leader)}});
  } else {
    nodes.push_back({{"address", call.node}, {"leads", call.stores.Names().size()}});
  }
  const std::filesystem::path& folder =
      call.stores.configuration().server().settings.secrets_folder;
  return {{"version", MILLRACE_VERSION},
          {"node", call.node},
          {"clustered", clustered},
          {"nodes", nodes},
          {"secrets",
           {{"folder", folder.string()},
            {"writable", !clustered && IsWritable(folder)},
            {"names", config::ListSecrets(folder)}}}};
}

Json PutSecret(Call& call) {
  const std::filesystem::path& folder =
      call.stores.configuration().server().settings.secrets_folder;
  const std::string& name = call.names.at(0);
  if (call.stores.clustered())
    Fail(ErrorKind::kRefused, "a cluster stores no secret; put the file in {} on each node",
         folder.string());
  if (std::ranges::count(config::ListSecrets(folder), name) == 0) call.status = 201;
  OfMember("name",
           [&] { admin::PutSecret(call.stores, name, call.Text("value"), call.Flag("replace")); });
  return {{"name", name}};
}

Json ListDestinations(Call& call) {
  return {{"destinations", admin::ListDestinations(call.stores)}};
}

Json GetDestination(Call& call) {
  Json json = admin::StatusOfDestination(call.stores, call.destination());
  json["properties"] = admin::PropertiesOfDestination(call.stores, call.destination());
  json["runningRevision"] = admin::RunningRevision(call.stores, call.destination());
  return json;
}

Json PutDestination(Call& call) {
  return AnswerChange(call, admin::PutDestination(call.stores, call.destination(),
                                                  call.PropertiesOver({}), call.EditOptions()));
}

Json PatchDestination(Call& call) {
  const auto patch = [&call](admin::Properties& properties) {
    properties = call.PropertiesOver(properties);
  };
  return AnswerChange(
      call, admin::EditDestination(call.stores, call.destination(), patch, call.EditOptions()));
}

Json DeleteDestination(Call& call) {
  return AnswerRemoval(
      call, admin::RemoveDestination(call.stores, call.destination(), call.Flag("dryRun")));
}

Json CheckDestination(Call& call) {
  const auto loaded = SettingsToTry(call);
  return AnswerCheck(
      [&](const auto& on_finding) { return admin::Check(call.stores, loaded, on_finding); });
}

Json ListTables(Call& call) {
  const config::DestinationSettings settings = SettingsToTry(call).settings;
  const auto record =
      call.stores.OpenCursors(settings)->Load().value_or(coordinator::DestinationRecord());
  Json tables = Json::array();
  for (const admin::SourceTable& table : admin::ListSourceTables(settings, record)) {
    tables.push_back({{"database", table.name.database},
                      {"table", table.name.table},
                      {"rows", table.rows},
                      {"delivered", table.is_delivered}});
  }
  return {{"tables", tables}};
}

Json Pause(Call& call) { return SetPaused(call, true); }
Json Resume(Call& call) { return SetPaused(call, false); }

Json SwitchOver(Call& call) {
  const std::string successor = call.Text("to", "");
  admin::StatusOfDestination(call.stores, call.destination());
  if (!call.stores.clustered())
    Fail(ErrorKind::kRefused, "this is a single node, so no other can take over");
  const admin::Switchover result =
      admin::SwitchOver(call.stores.zk(), call.destination(), successor);
  call.detail = "led by " + result.leader;
  return {{"oldLeader", result.old_leader},
          {"leader", result.leader},
          {"term", result.term},
          {"state", result.state},
          {"problem", result.problem},
          {"succeeded", result.succeeded}};
}

Json ListRevisions(Call& call) {
  const std::vector<coordinator::Revision> revisions =
      admin::RequireManaged(call.stores, call.destination()).revisions;
  const auto or_null = [](const std::optional<std::string>& value) {
    return value ? Json(*value) : Json();
  };
  Json list = Json::array();
  for (size_t index = revisions.size(); index-- > 0;) {
    Json changes = Json::array();
    for (const admin::KeyChange& change : admin::ChangesOf(revisions, index))
      changes.push_back({{"key", change.key},
                         {"before", or_null(change.before)},
                         {"after", or_null(change.after)}});
    const coordinator::Revision& revision = revisions[index];
    list.push_back({{"revision", revision.number},
                    {"time", revision.time},
                    {"author", revision.author},
                    {"comment", revision.comment},
                    {"changes", changes},
                    {"properties", revision.properties}});
  }
  return {{"revisions", list}};
}

Json RestoreRevision(Call& call) {
  const std::optional<uint32_t> number = ParseNumber<uint32_t>(call.names.at(1));
  if (!number) throw config::BadKey("revision", "a revision is a whole number");
  return AnswerChange(
      call, admin::RestoreRevision(call.stores, call.destination(), *number, call.EditOptions()));
}

}  // namespace millrace::api
