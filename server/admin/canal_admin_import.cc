#include "server/admin/canal_admin_import.h"

#include <algorithm>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "server/admin/destinations.h"
#include "server/config/secrets.h"

namespace millrace::admin {
namespace {

// TrialSecrets is a temporary secrets folder, as the real one would be after an import. It holds
// only links, so that a dry run puts no password on a disk.
class TrialSecrets {
 public:
  TrialSecrets() {
    std::string pattern = std::filesystem::temp_directory_path() / "millrace-import-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) FailOnFile("create", pattern);
    folder_ = pattern;
  }
  TrialSecrets(const TrialSecrets&) = delete;
  TrialSecrets& operator=(const TrialSecrets&) = delete;
  ~TrialSecrets() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  const std::filesystem::path& folder() const { return folder_; }

  void Add(const std::string& name, const std::string& value) {
    Link(name, contents_.emplace_back(value).path());
  }
  void Link(const std::string& name, const std::filesystem::path& target) const {
    std::filesystem::create_symlink(target, config::PathOfSecret(folder_, name));
  }

 private:
  std::filesystem::path folder_;
  std::vector<MemoryFile> contents_;
};

CanalGroup ChooseGroup(const std::vector<CanalGroup>& groups, const std::string& wanted) {
  if (groups.empty()) Fail(ErrorKind::kInvalid, "canal-admin has no cluster and no server");
  std::vector<CanalGroup> fitting;
  std::vector<std::string> choices;
  for (const CanalGroup& group : groups) {
    if (wanted.empty() || wanted == group.name || wanted == group.Handle())
      fitting.push_back(group);
    choices.push_back(fmt::format("{} ({})", group.name, group.Handle()));
  }
  if (fitting.size() != 1) {
    Fail(ErrorKind::kInvalid, "choose one cluster or server with --from; canal-admin has {}",
         Join(choices, ", "));
  }
  return fitting.front();
}

std::vector<CanalInstance> ChooseInstances(std::vector<CanalInstance> instances,
                                           const std::vector<std::string>& wanted) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(instances, name, &CanalInstance::name) == 0)
      Fail(ErrorKind::kInvalid, "that cluster or server has no instance {}", name);
  }
  std::erase_if(instances, [&wanted](const CanalInstance& each) {
    return !wanted.empty() && std::ranges::count(wanted, each.name) == 0;
  });
  return instances;
}

CanalServer ReadCanalServer(const Stores& stores, const ImportRequest& request,
                            const std::string& text) {
  const auto read = [](const std::filesystem::path& path) {
    return std::filesystem::exists(path)
               ? config::ParseProperties(config::ReadSmallFile(path), path.string())
               : config::Properties();
  };
  CanalServer server{.keys = read(request.local_file),
                     .own_keys = read(request.conf_folder / "canal.properties"),
                     .own_mode = stores.configuration().server().settings.mode};
  server.keys.merge(config::ParseProperties(text, "the server's text"));
  RequireFittingMode(server);
  return server;
}

// Returns the secrets that the folder lacks. It fails if a file is missing, or a name is taken.
Properties MissingSecrets(const std::filesystem::path& folder, const TranslatedInstance& instance) {
  for (const auto& [name, origin] : instance.files) {
    if (const auto path = config::PathOfSecret(folder, name); !std::filesystem::exists(path))
      Fail(ErrorKind::kRefused, "copy {} from Canal's host to {} first", origin, path.string());
  }
  Properties missing;
  for (const auto& [name, value] : instance.secrets) {
    const std::filesystem::path path = config::PathOfSecret(folder, name);
    if (!std::filesystem::exists(path)) {
      missing[name] = value;
    } else if (config::ReadSecret(folder, name) != value) {
      Fail(ErrorKind::kRefused, "{} holds another secret; correct it or delete it", path.string());
    }
  }
  return missing;
}

// Everything is checked before the first secret is written.
void CreateImported(Stores& stores, const ImportRequest& request,
                    const ImportedInstance& instance) {
  const std::filesystem::path& folder = stores.configuration().server().settings.secrets_folder;
  const Properties missing = MissingSecrets(folder, instance.translated);
  Properties properties = instance.translated.properties;
  if (instance.is_paused) properties[kPausedKey] = "true";
  if (missing.empty()) {
    ValidateDestination(stores, instance.name, properties);
  } else {
    TrialSecrets trial;
    for (const std::string& name : config::ListSecrets(folder)) trial.Link(name, folder / name);
    for (const auto& [name, value] : missing) trial.Add(name, value);
    Stores trial_stores(request.load_with_secrets(trial.folder()));
    ValidateDestination(trial_stores, instance.name, properties);
  }
  if (request.is_dry_run) return;
  for (const auto& [name, value] : missing) PutSecret(stores, name, value, false);
  PutDestination(stores, instance.name, properties,
                 {.author = request.author, .comment = "From canal-admin", .base_revision = 0});
}

ImportedInstance ImportInstance(Stores& stores, const ImportRequest& request,
                                const CanalServer& server, const CanalInstance& instance) {
  ImportedInstance result{.name = instance.name,
                          .is_paused = request.pauses_all || !instance.is_started};
  try {
    if (stores.Has(instance.name)) {
      result.outcome = ImportedInstance::Outcome::kExists;
      return result;
    }
    result.translated = TranslateInstance(server, instance.name, instance.text);
    CreateImported(stores, request, result);
    result.outcome = ImportedInstance::Outcome::kCreated;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) throw;
    result.problem = error.what();
  }
  return result;
}

}  // namespace

OmittedKeys ImportFromCanalAdmin(Stores& stores, const ImportRequest& request,
                                 const std::function<void(const ImportedInstance&)>& report) {
  const CanalAdminClient client(request.login);
  const CanalGroup group = ChooseGroup(client.Groups(), request.group);
  const CanalServer server = ReadCanalServer(stores, request, client.ServerText(group));
  OmittedKeys omitted;
  for (const CanalInstance& each : ChooseInstances(client.Instances(group), request.instances)) {
    ImportedInstance imported = ImportInstance(stores, request, server, each);
    report(imported);
    OmittedKeys& more = imported.translated.omitted_of_server;
    for (auto& [reason, keys] : more.by_reason) omitted.by_reason[reason].merge(keys);
    omitted.for_server_file.merge(more.for_server_file);
  }
  return omitted;
}

}  // namespace millrace::admin
