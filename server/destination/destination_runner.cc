#include "server/destination/destination_runner.h"

#include "coordinator/meta_file.h"
#include "server/destination/destination.h"

namespace millrace::destination {
namespace {

class LocalRunner : public DestinationRunner {
 public:
  explicit LocalRunner(config::DestinationSettings settings) : lock_(settings.data_folder) {
    auto file = std::make_unique<coordinator::MetaFile>(settings.data_folder, settings.name,
                                                        settings.source.address());
    destination_ = Destination::Start(std::move(settings), std::move(file), nullptr);
  }
  ~LocalRunner() override { destination_->Join(); }

  std::shared_ptr<Destination> Current() const override { return destination_; }
  void RequestStop() override { destination_->RequestStop(); }
  bool Close() override { return destination_->Close(); }
  void Join() override {
    destination_->Join();
    lock_.reset();
  }

 private:
  std::optional<coordinator::FolderLock> lock_;
  std::shared_ptr<Destination> destination_;
};

}  // namespace

std::shared_ptr<DestinationRunner> MakeLocalRunner(config::DestinationSettings settings) {
  return std::make_shared<LocalRunner>(std::move(settings));
}

}  // namespace millrace::destination
