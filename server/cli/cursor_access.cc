#include "server/cli/cursor_access.h"

#include "coordinator/meta_file.h"
#include "coordinator/zk_cursor_store.h"

namespace millrace::cli {

std::unique_ptr<coordinator::ZooKeeper> ConnectTo(const coordinator::Ensemble& ensemble) {
  auto keeper = std::make_unique<coordinator::ZooKeeper>(ensemble);
  keeper->WaitUntilConnected(std::chrono::seconds(5));
  return keeper;
}

std::unique_ptr<coordinator::CursorStore> CursorAccess::Open(
    const config::DestinationSettings& settings) {
  const SourceAddress source = settings.source.address();
  if (cluster_) {
    if (!keeper_) keeper_ = ConnectTo(cluster_->ensemble);
    auto shared = std::make_unique<coordinator::ZkCursorStore>(*keeper_, settings.name, source);
    // A meta.dat counts until a node has adopted it.
    if (std::error_code absent;
        !std::filesystem::exists(settings.data_folder / "meta.dat", absent) || shared->Load()) {
      return shared;
    }
  }
  return std::make_unique<coordinator::MetaFile>(settings.data_folder, settings.name, source);
}

}  // namespace millrace::cli
