#include "server/admin/stores.h"

#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"
#include "server/config/key_readers.h"

namespace millrace::admin {

std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble) {
  auto zk = std::make_unique<coordinator::ZooKeeper>(ensemble);
  zk->WaitUntilConnected(std::chrono::seconds(5));
  return zk;
}

coordinator::ZkClient& Stores::zk() {
  if (!clustered())
    Fail(ErrorKind::kInvalid, "canal.zkServers is not set, so this is a single node");
  if (server_.zk != nullptr) return *server_.zk;
  if (!own_zk_) own_zk_ = ConnectTo(configuration_.server().settings.cluster->ensemble);
  return *own_zk_;
}

coordinator::ManagedStore& Stores::managed() {
  if (managed_) return *managed_;
  if (clustered()) {
    managed_ = std::make_unique<coordinator::ZkManagedStore>(zk());
  } else {
    managed_ = std::make_unique<coordinator::FileManagedStore>(configuration_.ManagedFolder());
  }
  return *managed_;
}

std::vector<std::string> Stores::Names() {
  std::vector<std::string> names = configuration_.DestinationNames();
  const std::set<std::string> of_files(names.begin(), names.end());
  for (const auto& [name, version] :
       managed().List().value_or(coordinator::ManagedStore::Versions())) {
    if (!of_files.contains(name)) names.push_back(name);
  }
  return names;
}

bool Stores::IsInFiles(const std::string& name) const {
  return std::ranges::count(configuration_.DestinationNames(), name) > 0;
}

std::optional<coordinator::ManagedDefinition> Stores::FindManaged(const std::string& name) {
  config::CheckDestinationName(name);
  return managed().Load(name);
}

config::Loaded<config::DestinationSettings> Stores::Load(const std::string& name) {
  if (const auto definition = FindManaged(name)) {
    const coordinator::Revision& current = definition->current();
    return configuration_.LoadManaged(name, current.properties, current.number, false);
  }
  if (!IsInFiles(name)) throw NotFound(fmt::format("this node has no destination {}", name));
  return configuration_.LoadDestination(name);
}

std::unique_ptr<coordinator::CursorStore> Stores::OpenCursors(
    const config::DestinationSettings& settings) {
  const SourceAddress source = settings.source.address();
  if (clustered()) {
    auto shared = std::make_unique<coordinator::ZkCursorStore>(zk(), settings.name, source);
    // The cursors are still in meta.dat until a node has moved them into ZooKeeper.
    if (std::error_code absent;
        !std::filesystem::exists(settings.data_folder / "meta.dat", absent) || shared->Load()) {
      return shared;
    }
  }
  return std::make_unique<coordinator::MetaFile>(settings.data_folder, settings.name, source);
}

std::optional<coordinator::DefinitionStore> Stores::OpenDefinitions(
    const std::string& destination) {
  if (!clustered()) return std::nullopt;
  return coordinator::DefinitionStore(zk(), coordinator::ZkPaths(destination));
}

bool Stores::IsRunning(const config::DestinationSettings& settings) {
  if (!clustered()) return coordinator::FolderLock::IsHeld(settings.data_folder);
  const coordinator::ZkPaths paths(settings.name);
  return !zk().Children(paths.candidates()).empty() ||
         zk().Get(paths.running(), coordinator::Watch::kNo);
}

}  // namespace millrace::admin
