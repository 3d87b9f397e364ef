#include "server/admin/destinations.h"

#include <spdlog/spdlog.h>
#include "base/files.h"
#include "base/text.h"
#include "coordinator/record_json.h"
#include "coordinator/zk_paths.h"
#include "server/admin/check.h"
#include "server/admin/cursors.h"
#include "server/admin/listing.h"
#include "server/admin/waiting.h"
#include "server/config/key_readers.h"
#include "server/config/keys.h"
#include "server/config/secrets.h"
#include "server/destination/checked_settings.h"
#include "server/destination/output_cursors.h"
#include "server/destination/takeover.h"
#include "server/output/mysql/map_change.h"

namespace millrace::admin {
namespace {

using coordinator::ManagedDefinition;

constexpr size_t kMostManaged = 10'000;

void CheckManagedName(const std::string& name) {
  constexpr size_t kMostBytes = 100;
  config::CheckDestinationName(name);
  // The schema history gives "#" a meaning, and a data folder is in the conf folder by default.
  if (name.size() > kMostBytes || name.find('#') != std::string::npos || Trim(name) != name ||
      coordinator::JsonText(name).find("\uFFFD") != std::string::npos || name == "secrets" ||
      name.ends_with(".properties")) {
    throw config::BadKey(
        "name",
        "a destination's name has at most 100 bytes of UTF-8, no # and no blank at either end, "
        "is not 'secrets', and does not end in .properties");
  }
}

// OptionsOf refuses the same values, but cannot say which key they came from.
void RequireValidRules(const config::DestinationSettings& settings) {
  const filter::FilterSettings& rules = settings.filter;
  const auto check = [](const char* key, const auto& compile) {
    config::Value{key, "", "the definition"}.As([&compile](const std::string&) { compile(); });
  };
  check("canal.instance.filter.regex", [&] { return filter::TablePatterns(rules.tables); });
  check("canal.instance.filter.black.regex",
        [&] { return filter::TablePatterns(rules.black_tables); });
  check("canal.instance.filter.field", [&] { return filter::ColumnFilter(rules.columns, ""); });
  check("canal.instance.filter.black.field",
        [&] { return filter::ColumnFilter("", rules.black_columns); });
  check("millrace.instance.mask",
        [&] { binlog::Masks(rules.masks, rules.mask_secret, rules.future_tables); });
  if (!settings.time_zone.empty())
    check("millrace.instance.timezone", [&] { return rows::TimeZone::Named(settings.time_zone); });
}

[[noreturn]] void RefuseForFiles(const std::string& name, const std::string& whose) {
  Fail(ErrorKind::kRefused,
       "{} belongs to files, those of {}; edit those, or take it out of them first and then create "
       "it "
       "here, which keeps its cursors",
       name, whose);
}

void RequireNotOfFiles(Stores& stores, const std::string& name) {
  if (stores.IsInFiles(name)) RefuseForFiles(name, "this node");
  if (!stores.clustered()) return;
  const std::vector<std::string> nodes =
      stores.zk().Children(coordinator::ZkPaths(name).candidates());
  if (!nodes.empty()) RefuseForFiles(name, Join(nodes, ", "));
}

void RequireBase(const std::optional<ManagedDefinition>& definition, const std::string& name,
                 const EditOptions& options) {
  constexpr size_t kMostCommentBytes = 1000;
  if (options.comment.size() > kMostCommentBytes)
    throw config::BadKey("comment", "the comment has over 1000 bytes");
  if (definition && definition->is_being_removed)
    Fail(ErrorKind::kRefused, "{} is being removed; if that has stopped halfway, remove it again",
         name);
  const uint32_t current = definition ? definition->current().number : 0;
  if (options.base_revision.value_or(current) == current) return;
  if (current == 0)
    Fail(ErrorKind::kRefused, "{} has no revision {}, since it does not exist", name,
         *options.base_revision);
  if (options.base_revision == 0) Fail(ErrorKind::kRefused, "{} exists already", name);
  Fail(ErrorKind::kRefused,
       "the edit is based on revision {}, but {} is at revision {}, by {}; look at that, and edit "
       "again",
       *options.base_revision, name, current, definition->current().author);
}

// Refuses an output that would lose its position, and notes what stays behind.
void CompareWithRecord(const config::DestinationSettings& settings,
                       const coordinator::DestinationRecord& record, Change& change) {
  for (const auto& [name, output] : settings.outputs) {
    if (const std::string conflict = destination::ConflictOf(output, record); !conflict.empty())
      Fail(ErrorKind::kRefused, "output {}: {}", name, conflict);
  }
  for (const auto& [name, output] : record.outputs) {
    if (!settings.outputs.contains(name))
      change.notes.push_back(fmt::format(
          "The output {} does not run, and keeps its cursor until it is removed.", name));
  }
  if (!record.IsWorthStoring()) return;
  const std::vector<std::string> keys =
      change.created ? destination::KeysNotYetRun(settings, record) : change.keys;
  for (const char* key : {"millrace.instance.mask", "canal.instance.filter.black.field",
                          "canal.instance.filter.field"}) {
    if (std::ranges::count(keys, key) == 0) continue;
    // Whoever types the keys of files again may forget one.
    if (change.created && !record.settings.at(key).empty()) {
      Fail(ErrorKind::kRefused,
           "{} has run with {} = {}; create it with the same, and change that afterwards, or else "
           "remove what it has stored",
           settings.name, key, record.settings.at(key));
    }
    change.notes.push_back(
        fmt::format("{} has changed which values are hidden from now on. Consumers keep what they "
                    "have, until a snapshot sends it again.",
                    key));
  }
  if (!change.created) return;
  change.notes.emplace_back("It goes on from the cursors that are stored under its name.");
  if (!keys.empty())
    change.notes.push_back(fmt::format("It differs from its last run in {}.", Join(keys, ", ")));
}

// Only a destination that has started stores which revision it runs.
bool AwaitInForce(Stores& stores, const config::DestinationSettings& settings, Change& change) {
  constexpr std::chrono::seconds kPatience{3};
  const auto is_in_force = [&] {
    const auto record = stores.OpenCursors(settings)->Load();
    return !record || !record->start || record->revision >= change.revision;
  };
  try {
    if (WaitUntil(kPatience, is_in_force)) return true;
  } catch (const Error& error) {
    change.notes.emplace_back(error.what());
  }
  change.notes.emplace_back("It is stored, but no leader runs this revision yet; see the status.");
  return false;
}

// Only a running server can tell that there is a node to start it.
void AwaitStart(Stores& stores, const std::string& name, Change& change) try {
  if (!stores.server().status) return;
  nlohmann::json status;
  WaitUntil(std::chrono::seconds(1), [&] {
    status = StatusOfDestination(stores, name);
    return status.at("state") != "starting" && status.at("state") != "vacant";
  });
  if (const std::string reason = status.at("reason"); !reason.empty())
    change.notes.push_back(
        fmt::format("It is stored, but {}: {}", status.at("state").get<std::string>(), reason));
} catch (const Error& error) {  // It is stored all the same.
  spdlog::debug("[{}] its status is not known: {}", name, error.what());
}

// An output begins when it is added, also while no node leads.
void PlaceWithoutLeader(Stores& stores, const std::string& name, Change& change) try {
  AdminContext context(stores, name,
                       [&change](const std::string& note) { change.notes.push_back(note); });
  PlaceNewOutputs(context);
} catch (const Error& error) {
  change.notes.push_back(
      fmt::format("A new output begins only when a leader takes it in: {}", error.what()));
}

// The copy would block on such a map by itself.
void RequireSoundMaps(const config::DestinationSettings& settings,
                      const coordinator::DestinationRecord& record, const Change& change) {
  for (const auto& [name, output] : settings.outputs) {
    const auto map_change = destination::MapChangeOf(output, record);
    if (!map_change || !output.obstacle.empty() ||
        std::ranges::count(change.keys, output.key("map")) == 0)
      continue;
    output::RequireSoundMapChange(output, settings.SourceAt(record.standby),
                                  output.copy.value().target, *map_change,
                                  TablesOf(output, ListSourceTables(settings, record)));
  }
}

void NoteMovedOutputs(const Properties& before, const Properties& after, Change& change) {
  for (const std::string& key : change.keys) {
    const std::optional<config::OutputKey> parts = config::SplitOutputKey(key);
    if (!parts || (parts->rest != "snapshot" && parts->rest != "url" && parts->rest != "topic"))
      continue;
    const std::string type = config::OutputSettings{.name = std::string(parts->name)}.key("type");
    if (!before.contains(type) || !after.contains(type)) continue;
    change.notes.push_back(fmt::format(
        "{} has changed, and the output goes on from its cursor. It sends the earlier rows only if "
        "you order a snapshot. Another MySQL server needs a new output.",
        key));
  }
}

Change Store(Stores& stores, const std::string& name, const std::function<void(Properties&)>& edit,
             bool may_create, const EditOptions& options) {
  Change change;
  std::optional<config::DestinationSettings> awaited;
  config::CheckDestinationName(name);
  stores.managed().Edit(name, [&](std::optional<ManagedDefinition>& definition) {
    if (!definition) {
      RequireNotOfFiles(stores, name);
      if (!may_create) throw NotFound(fmt::format("there is no destination {}", name));
      if (stores.managed().List().value_or(Properties()).size() >= kMostManaged)
        Fail(ErrorKind::kRefused, "the admin API has {} destinations, which is its limit",
             kMostManaged);
    }
    RequireBase(definition, name, options);
    const Properties before = definition ? definition->current().properties : Properties();
    Properties after = before;
    edit(after);
    auto loaded = ValidateDestination(stores, name, after);
    const auto paused = after.extract(kPausedKey);
    if (paused && definition)
      throw config::BadKey(kPausedKey,
                           fmt::format("{} is only for a new destination; use pause", kPausedKey));
    change = {.created = !definition,
              .notes = loaded.warnings,
              .keys = coordinator::DifferingKeys(before, after)};
    const auto record =
        stores.OpenCursors(loaded.settings)->Load().value_or(coordinator::DestinationRecord());
    CompareWithRecord(loaded.settings, record, change);
    RequireSoundMaps(loaded.settings, record, change);
    NoteMovedOutputs(before, after, change);
    awaited.reset();
    if (!definition) {
      // What the nodes' files once held must not be taken for their defaults.
      if (stores.clustered())
        stores.zk().Commit(
            {{coordinator::Op::Kind::kDelete, coordinator::ZkPaths(name).definition()}});
      definition = ManagedDefinition{
          .is_on_hold = paused && config::ToFlag({kPausedKey, paused.mapped()}, false)};
    } else if (!change.keys.empty() && definition->should_run() &&
               stores.IsRunning(loaded.settings)) {
      awaited = std::move(loaded.settings);
    }
    if (change.created || !change.keys.empty())
      definition->Add({.time = std::time(nullptr),
                       .author = options.author,
                       .comment = options.comment,
                       .properties = after});
    change.revision = definition->current().number;
  });
  stores.NoteChange(name);
  const bool is_in_force = awaited && AwaitInForce(stores, *awaited, change);
  if (!is_in_force && !change.created && !change.keys.empty())
    PlaceWithoutLeader(stores, name, change);
  if (change.created || awaited) AwaitStart(stores, name, change);
  return change;
}

}  // namespace

config::Loaded<config::DestinationSettings> ValidateDestination(Stores& stores,
                                                                const std::string& name,
                                                                const Properties& properties) {
  constexpr const char* kAddressKey = "canal.instance.master.address";
  CheckManagedName(name);
  Properties stored = properties;
  if (const auto paused = stored.extract(kPausedKey))
    config::ToFlag({kPausedKey, paused.mapped(), "the definition"}, false);
  auto loaded = stores.configuration().LoadManaged(name, stored, 1, true);
  // Canal's default would mean another server on each node.
  const auto address = std::ranges::find(loaded.values, kAddressKey, &config::EffectiveValue::key);
  if (address->origin == "default")
    config::Value{kAddressKey, "", "default"}.Refuse("name the source, as host:port");
  RequireValidRules(loaded.settings);
  destination::RequireValid(loaded.settings);
  destination::RequireValidOutputs(loaded.settings);
  return loaded;
}

Change PutDestination(Stores& stores, const std::string& name, const Properties& properties,
                      const EditOptions& options) {
  return Store(
      stores, name, [&properties](Properties& current) { current = properties; }, true, options);
}

Change EditDestination(Stores& stores, const std::string& name,
                       const std::function<void(Properties&)>& change, const EditOptions& options) {
  return Store(stores, name, change, false, options);
}

ManagedDefinition RequireManaged(Stores& stores, const std::string& name) {
  if (std::optional<ManagedDefinition> definition = stores.FindManaged(name))
    return *std::move(definition);
  RequireNotOfFiles(stores, name);
  throw NotFound(fmt::format("there is no destination {}", name));
}

std::vector<KeyChange> ChangesOf(const std::vector<coordinator::Revision>& revisions,
                                 size_t index) {
  if (index == 0 && revisions.front().number != 1) return {};
  const Properties before = index == 0 ? Properties() : revisions.at(index - 1).properties;
  const Properties& after = revisions.at(index).properties;
  std::vector<KeyChange> changes;
  for (const std::string& key : coordinator::DifferingKeys(before, after)) {
    const auto value_in = [&key](const Properties& all) {
      return all.contains(key) ? std::optional(all.at(key)) : std::nullopt;
    };
    changes.push_back({key, value_in(before), value_in(after)});
  }
  return changes;
}

Change RestoreRevision(Stores& stores, const std::string& name, uint32_t number,
                       EditOptions options) {
  const std::vector<coordinator::Revision> revisions = RequireManaged(stores, name).revisions;
  const auto found = std::ranges::find(revisions, number, &coordinator::Revision::number);
  if (found == revisions.end()) {
    throw NotFound(fmt::format("{} has no revision {}; those from {} to {} are kept", name, number,
                               revisions.front().number, revisions.back().number));
  }
  if (options.comment.empty()) options.comment = fmt::format("Back to revision {}", number);
  return EditDestination(
      stores, name, [&found](Properties& current) { current = found->properties; }, options);
}

void PutSecret(Stores& stores, const std::string& name, const std::string& value, bool replaces) {
  constexpr size_t kMostBytes = size_t{64} * 1024;
  const std::filesystem::path& folder = stores.configuration().server().settings.secrets_folder;
  const std::filesystem::path path = config::PathOfSecret(folder, name);
  // The folder may lie in the conf folder, where such a file would define a destination freely.
  if (name.ends_with(".properties"))
    Fail(ErrorKind::kInvalid, "a secret's name may not end in .properties");
  if (value.empty() || value.size() > kMostBytes || value.find('\0') != std::string::npos)
    throw config::BadKey("value", "a secret's value is text of 1 byte to 64 KiB");
  if (std::error_code absent; !replaces && std::filesystem::exists(path, absent))
    Fail(ErrorKind::kRefused,
         "the secret {} exists already; choose another name, or send replace: true", name);
  CreateFolder(folder);
  ReplaceFile(path, value, FileAccess::kOwnerOnly);
}

}  // namespace millrace::admin
