#include "server/config/configuration.h"

#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "server/config/key_readers.h"
#include "server/config/keys.h"
#include "server/config/locations.h"
#include "server/config/managed.h"
#include "server/config/properties.h"
#include "server/config/value_reader.h"

namespace millrace::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kServerFileName = "canal.properties";
constexpr std::string_view kInstanceFileName = "instance.properties";
// NAME.instance.properties serves too, since a mounted ConfigMap has no subfolders.
constexpr std::string_view kFlatSuffix = ".instance.properties";
constexpr std::string_view kAddressKey = "canal.instance.master.address";

// A file whose status cannot be read counts as present, so that reading it reports the reason.
// Taking it as absent would stop its destination, or run it with defaults.
bool MayExist(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type() != fs::file_type::not_found;
}

Properties ReadProperties(const fs::path& path) {
  return ParseProperties(ReadSmallFile(path), path.string());
}

Properties ToProperties(Variables&& variables, const std::string& origin) {
  Properties properties;
  for (auto& [name, value] : variables) properties[name] = {std::move(value), origin};
  return properties;
}

void Append(std::vector<std::string>& list, const std::vector<std::string>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

void AddPlaceholderNames(const Properties& properties, Names& names) {
  for (const auto& entry : properties) CollectPlaceholderNames(entry.second.value, names);
}

fs::path InstanceFileIn(const fs::path& folder, const std::string& name) {
  const fs::path usual = folder / name / kInstanceFileName;
  const fs::path flat = folder / (name + std::string(kFlatSuffix));
  std::error_code too_long;
  return !MayExist(usual) && fs::exists(flat, too_long) ? flat : usual;
}

// The sorted names of the destinations that have an instance file.
std::vector<std::string> Scan(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // Kubernetes keeps the versions of a mounted folder under names that start with dots.
    if (name == "spring" || name == "lost+found" || name.starts_with('.')) continue;
    if (MayExist(entry->path() / kInstanceFileName)) names.push_back(name);
    if (name.ends_with(kFlatSuffix))
      names.push_back(name.substr(0, name.size() - kFlatSuffix.size()));
  }
  if (error) {
    Fail(ErrorKind::kInvalid, "cannot read the configuration folder {}: {}", folder.string(),
         error.message());
  }
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace

struct Configuration::State {
  fs::path folder;
  Properties overrides;
  Properties environment;
  Properties shared_file;  // canal.properties.
  Properties server_file;  // The same, unless canal.conf names another.
  std::vector<std::string> listed;
  Loaded<ServerSettings> server;

  ValueReader ServerReader() const { return {{&overrides, &environment, &server_file}, ""}; }

  // A reader of the keys that all destinations share.
  ValueReader SharedReader(const std::string& destination) const {
    return {{&overrides, &environment, &shared_file}, destination, server.settings.secrets_folder};
  }

  Loaded<DestinationSettings> ReadDestination(ValueReader& reader, const std::string& name,
                                              BadOutputs bad) const {
    DestinationSettings settings =
        ReadDestinationSettings(reader, name, folder, server.settings.cluster.has_value());
    if (const ServerMode mode = server.settings.mode; mode != ServerMode::kTcp)
      settings.mq = ReadMqSettings(reader, mode, folder);
    ValueReader server_reader = ServerReader();
    settings.lazy = ReadLaziness(server_reader, name) && !settings.mq;
    reader.Absorb(server_reader);
    settings.digest = reader.digest();
    settings.outputs = ReadOutputs(reader, settings, folder, bad);
    return {std::move(settings), reader.values(), reader.warnings()};
  }

  // Warns or fails if the folders that were `found` do not match canal.destinations.
  void CheckDestinations(ValueReader& reader, const std::vector<std::string>& found) const {
    const Value list = reader.Peek("canal.destinations");
    const bool has_file = std::ranges::find_first_of(listed, found) != listed.end() ||
                          MayExist(folder / kServerFileName);
    if (!has_file && !server.settings.auto_scan && !reader.Has(kAddressKey)) {
      Fail(ErrorKind::kInvalid,
           "{} holds no canal.properties and no {}/instance.properties; name Canal's conf folder, "
           "or list the destinations in canal.destinations",
           folder.string(), listed.empty() ? "<destination>" : listed.front());
    }
    if (list.is_default() && reader.Peek("canal.destinations.expr").text.empty() &&
        !server.settings.auto_scan && !found.empty() && found != listed) {
      reader.Warn(list,
                  "the other destination folders are not served; list them in this key, or "
                  "set canal.auto.scan = true");
    }
    if (!server.settings.auto_scan) return;
    for (const std::string& name : listed) {
      if (std::ranges::binary_search(found, name) || (list.is_default() && !found.empty()))
        continue;
      reader.Warn(list, fmt::format("with canal.auto.scan on, {0} does not run until "
                                    "{0}/instance.properties exists",
                                    name));
    }
  }

  // Audits all keys except those in the destinations' own files.
  std::vector<std::string> Audit(std::vector<std::string> destinations) const {
    Properties variables = environment;
    std::erase_if(variables, [](const auto& entry) {
      return !entry.first.starts_with("canal.") && !entry.first.starts_with("millrace.");
    });
    Properties files = server_file;
    files.insert(shared_file.begin(), shared_file.end());
    Names placeholders;
    for (const Properties* layer : {&overrides, &environment, &std::as_const(files)}) {
      AddPlaceholderNames(*layer, placeholders);
    }
    for (const std::string& name : destinations) {
      try {
        AddPlaceholderNames(ReadProperties(InstanceFileIn(folder, name)), placeholders);
      } catch (const Error&) {
        continue;  // Loading that destination reports it, and the others go on.
      }
    }
    Append(destinations, listed);
    std::vector<std::string> warnings;
    for (const Properties* layer : {&overrides, &std::as_const(variables), &std::as_const(files)}) {
      Append(warnings, AuditKeys(*layer, Scope::kServer, destinations, placeholders));
    }
    return warnings;
  }
};

Variables ProcessEnvironment() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) {
      variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
  }
  return variables;
}

Configuration::Configuration(const fs::path& folder, Variables overrides, Variables environment) {
  const std::vector<std::string> found = Scan(folder);
  const auto state = std::make_shared<State>();
  state->folder = ResolvePath(fs::absolute(folder), "../conf");
  state->overrides = ToProperties(std::move(overrides), "command line");
  state->environment = ToProperties(std::move(environment), "environment");
  const fs::path shared_path = state->folder / kServerFileName;
  if (MayExist(shared_path)) state->shared_file = ReadProperties(shared_path);
  state->server_file =
      ValueReader({&state->overrides}, "").Peek("canal.conf").As([&](const std::string& url) {
        return url.empty() ? state->shared_file
                           : ReadProperties(ResolveFileUrl(state->folder, url));
      });

  ValueReader reader = state->ServerReader();
  state->server.settings = ReadServerSettings(reader, state->folder);
  state->listed = ReadListedDestinations(reader);
  // A server that is run through the admin API may have no destination in its files.
  if (!state->server.settings.admin_password_hash.empty() && found.empty() &&
      !reader.Has(kAddressKey) && !reader.Has("canal.destinations") &&
      !reader.Has("canal.destinations.expr")) {
    state->listed.clear();
  }
  state->CheckDestinations(reader, found);
  const Value scanned = reader.ReadOrDefault("canal.conf.dir");
  if (std::error_code ignored;
      !fs::equivalent(ResolvePath(state->folder, scanned.text), state->folder, ignored)) {
    reader.Warn(scanned, fmt::format("destinations are read from {} all the same; this key only "
                                     "fills ${{canal.conf.dir}}",
                                     state->folder.string()));
  }
  state->server.values = reader.values();
  state->server.warnings = state->Audit(found);
  Append(state->server.warnings, reader.warnings());
  state_ = state;
}

const Loaded<ServerSettings>& Configuration::server() const { return state_->server; }

std::vector<std::string> Configuration::DestinationNames() const {
  std::vector<std::string> names = state_->listed;
  if (!state_->server.settings.auto_scan) return names;
  const std::vector<std::string> found = Scan(state_->folder);
  std::erase_if(names, [&](const std::string& name) { return !MayExist(InstanceFile(name)); });
  const Names listed(names.begin(), names.end());
  std::ranges::copy_if(found, std::back_inserter(names),
                       [&](const std::string& name) { return !listed.contains(name); });
  return names;
}

fs::path Configuration::InstanceFile(const std::string& destination) const {
  CheckDestinationName(destination);
  return InstanceFileIn(state_->folder, destination);
}

Loaded<DestinationSettings> Configuration::LoadDestination(const std::string& destination) const {
  // With the scan on, a file that has just gone must not turn into a destination of defaults.
  const fs::path path = InstanceFile(destination);
  const bool has_file = state_->server.settings.auto_scan || MayExist(path);
  const Properties file = has_file ? ReadProperties(path) : Properties();
  const std::vector<const Properties*> layers = {&state_->overrides, &state_->environment, &file,
                                                 &state_->shared_file};
  ValueReader reader(layers, destination, state_->server.settings.secrets_folder);
  if (!has_file && !reader.Has(kAddressKey)) {
    reader.Warn(reader.Peek(kAddressKey), fmt::format("there is no {}", path.string()));
  }
  Loaded<DestinationSettings> loaded =
      state_->ReadDestination(reader, destination, BadOutputs::kRefuse);
  Names placeholders;
  for (const Properties* layer : layers) AddPlaceholderNames(*layer, placeholders);
  const std::vector<std::string> audit =
      AuditKeys(file, Scope::kDestination, {destination}, placeholders);
  loaded.warnings.insert(loaded.warnings.begin(), audit.begin(), audit.end());
  return loaded;
}

Loaded<DestinationSettings> Configuration::LoadManaged(const std::string& destination,
                                                       const Variables& definition,
                                                       uint32_t revision, bool is_strict) const {
  return LoadManaged(destination, definition, revision, is_strict, nullptr);
}

Loaded<DestinationSettings> Configuration::LoadManaged(const std::string& destination,
                                                       const Variables& definition,
                                                       uint32_t revision, bool is_strict,
                                                       const Variables* inherited) const {
  CheckDestinationName(destination);
  const fs::path& secrets = state_->server.settings.secrets_folder;
  const Properties own = LayerOf(definition, secrets);
  if (is_strict) RequireSecrets(definition, secrets);
  const ValueReader node = state_->SharedReader(destination);
  Properties defaults = DefaultsFor(definition, node);
  if (inherited != nullptr) ReplaceDefiningDefaults(*inherited, defaults);
  ValueReader reader({&own, &defaults}, destination, secrets);
  Loaded<DestinationSettings> loaded = state_->ReadDestination(
      reader, destination, is_strict ? BadOutputs::kRefuse : BadOutputs::kKeepWithObstacle);
  loaded.settings.revision = revision;
  loaded.settings.inherited = inherited != nullptr ? *inherited : DefiningDefaults(node);
  loaded.settings.with_inherited = [self = *this, destination, definition,
                                    revision](const Variables& values) {
    return self.LoadManaged(destination, definition, revision, false, &values).settings;
  };
  Append(loaded.warnings, AuditKeys(own, Scope::kDestination, {destination}, {}));
  return loaded;
}

DestinationSettings Configuration::LoadStorage(const std::string& destination,
                                               bool uses_file) const {
  const fs::path path = InstanceFile(destination);
  const Properties file = uses_file && MayExist(path) ? ReadProperties(path) : Properties();
  ValueReader reader({&state_->overrides, &state_->environment, &file, &state_->shared_file},
                     destination, state_->server.settings.secrets_folder);
  DestinationSettings settings{.name = destination};
  ReadStorage(reader, state_->folder, settings);
  return settings;
}

// No destination's name starts with a dot, and the scan passes such a folder by.
fs::path Configuration::ManagedFolder() const {
  const std::string name = ".managed";
  return ResolvePath(state_->folder, state_->SharedReader(name).Peek("canal.file.data.dir").text) /
         name;
}

std::string PasswordIn(const std::string& text, const std::string& origin) {
  if (text.find('\0') != std::string::npos) {
    Fail(ErrorKind::kInvalid, "{} holds zero bytes, as UTF-16 does; save it as UTF-8", origin);
  }
  std::string password;
  for (std::string_view rest = WithoutByteOrderMark(text); !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (Trim(line).empty()) continue;
    if (!password.empty()) {
      Fail(ErrorKind::kInvalid, "{} has several lines; it must hold the password alone", origin);
    }
    password = line;
  }
  return password;
}

}  // namespace millrace::config
