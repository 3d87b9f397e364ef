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
#include "server/config/properties.h"
#include "server/config/value_reader.h"

namespace millrace::config {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kServerFileName = "canal.properties";
constexpr std::string_view kInstanceFileName = "instance.properties";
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

// The sorted names of the folders that hold an instance file.
std::vector<std::string> Scan(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // Kubernetes keeps the versions of a mounted folder under names that start with dots.
    if (name == "spring" || name == "lost+found" || name.starts_with('.')) continue;
    if (MayExist(entry->path() / kInstanceFileName)) names.push_back(name);
  }
  if (error) {
    Fail(ErrorKind::kInvalid, "cannot read the configuration folder {}: {}", folder.string(),
         error.message());
  }
  std::ranges::sort(names);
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
        AddPlaceholderNames(ReadProperties(folder / name / kInstanceFileName), placeholders);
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
  return state_->folder / destination / kInstanceFileName;
}

Loaded<DestinationSettings> Configuration::LoadDestination(const std::string& destination) const {
  // With the scan on, a file that has just gone must not turn into a destination of defaults.
  const fs::path path = InstanceFile(destination);
  const bool has_file = state_->server.settings.auto_scan || MayExist(path);
  const Properties file = has_file ? ReadProperties(path) : Properties();
  const std::vector<const Properties*> layers = {&state_->overrides, &state_->environment, &file,
                                                 &state_->shared_file};
  ValueReader reader(layers, destination);
  Loaded<DestinationSettings> loaded{ReadDestinationSettings(
      reader, destination, state_->folder, state_->server.settings.cluster.has_value())};
  if (const ServerMode mode = state_->server.settings.mode; mode != ServerMode::kTcp) {
    loaded.settings.mq = ReadMqSettings(reader, mode, state_->folder);
  }
  ValueReader server_reader = state_->ServerReader();
  loaded.settings.lazy = ReadLaziness(server_reader, destination) && !loaded.settings.mq;
  reader.Absorb(server_reader);
  if (!has_file && !reader.Has(kAddressKey)) {
    reader.Warn(reader.Peek(kAddressKey), fmt::format("there is no {}", path.string()));
  }

  Names placeholders;
  for (const Properties* layer : layers) AddPlaceholderNames(*layer, placeholders);
  loaded.values = reader.values();
  loaded.warnings = AuditKeys(file, Scope::kDestination, {destination}, placeholders);
  Append(loaded.warnings, reader.warnings());
  return loaded;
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
