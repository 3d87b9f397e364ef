#include "server/destination/destination_runner.h"

#include "coordinator/meta_file.h"
#include "coordinator/status_file.h"
#include "server/destination/definition.h"
#include "server/destination/destination.h"

namespace millrace::destination {
namespace {

class LocalRunner : public DestinationRunner {
 public:
  explicit LocalRunner(config::DestinationSettings settings)
      : settings_(settings), lock_(settings.data_folder) {
    auto file = std::make_unique<coordinator::MetaFile>(settings.data_folder, settings.name,
                                                        settings.source.address());
    destination_ = Destination::Start(std::move(settings), std::move(file), nullptr);
    LocalRunner::PublishStatus();
  }
  ~LocalRunner() override { destination_->Join(); }

  std::shared_ptr<Destination> Current() const override { return destination_; }
  bool Update(const config::DestinationSettings& settings) override {
    if (!IsSameButForOutputs(settings_, settings)) return false;
    destination_->SetOutputs(settings);
    return true;
  }

  void PublishStatus() override {
    coordinator::LeaderStatus status = destination_->Status();
    if (published_ && published_->IsCloseTo(status)) return;
    if (coordinator::WriteStatusFile(settings_.data_folder, status)) published_ = std::move(status);
  }

  void RequestStop() override { destination_->RequestStop(); }
  bool Close() override { return destination_->Close(); }
  void Join() override {
    destination_->Join();
    lock_.reset();
  }

 private:
  const config::DestinationSettings settings_;
  std::optional<coordinator::LeaderStatus> published_;
  std::optional<coordinator::FolderLock> lock_;
  std::shared_ptr<Destination> destination_;
};

}  // namespace

std::shared_ptr<DestinationRunner> MakeLocalRunner(config::DestinationSettings settings) {
  return std::make_shared<LocalRunner>(std::move(settings));
}

}  // namespace millrace::destination
