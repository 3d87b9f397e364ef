#include "server/admin/cursor_access.h"

#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"

namespace millrace::admin {

std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble) {
  auto zk = std::make_unique<coordinator::ZooKeeper>(ensemble);
  zk->WaitUntilConnected(std::chrono::seconds(5));
  return zk;
}

std::unique_ptr<coordinator::CursorStore> CursorAccess::Open(
    const config::DestinationSettings& settings) {
  const SourceAddress source = settings.source.address();
  if (cluster_) {
    auto shared = std::make_unique<coordinator::ZkCursorStore>(zk(), settings.name, source);
    // The cursors are still in meta.dat until a node has moved them into ZooKeeper.
    if (std::error_code absent;
        !std::filesystem::exists(settings.data_folder / "meta.dat", absent) || shared->Load()) {
      return shared;
    }
  }
  return std::make_unique<coordinator::MetaFile>(settings.data_folder, settings.name, source);
}

std::optional<coordinator::DefinitionStore> CursorAccess::OpenDefinitions(
    const std::string& destination) {
  if (!cluster_) return std::nullopt;
  return coordinator::DefinitionStore(zk(), coordinator::ZkPaths(destination));
}

coordinator::ZkClient& CursorAccess::zk() {
  if (!zk_) zk_ = ConnectTo(cluster_->ensemble);
  return *zk_;
}

}  // namespace millrace::admin
