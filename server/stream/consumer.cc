#include "server/stream/consumer.h"

namespace millrace::stream {

coordinator::Problem Consumer::Start() {
  const MutexLock lock(mutex_);
  start_failure_ = {};
  try {
    if (!reader_ && !stopped_) reader_ = make_reader_(*this);
  } catch (const std::exception& failure) {
    start_failure_ = coordinator::Problem::Of(failure);
  }
  return start_failure_;
}

bool Consumer::lacks_reader() const {
  const MutexLock lock(mutex_);
  return !reader_ && !stopped_;
}

void Consumer::RetryNow() {
  const MutexLock lock(mutex_);
  if (reader_) reader_->RetryNow();
}

void Consumer::Stop() {
  MutexLock lock(mutex_);
  stopped_ = true;
  if (reader_) reader_->RequestStop();
  lock.unlock();
  buffer.Close();
}

bool Consumer::finished() const {
  const MutexLock lock(mutex_);
  return !reader_ || reader_->finished();
}

void Consumer::Join() {
  MutexLock lock(mutex_);
  const std::unique_ptr<Reader> reader = std::move(reader_);
  lock.unlock();
}

std::optional<coordinator::ConsumerStatus> Consumer::Status() const {
  const MutexLock lock(mutex_);
  if (stopped_) return std::nullopt;
  if (reader_) return reader_->Status();
  return coordinator::ConsumerStatus{coordinator::ConsumerState::kInterrupted, start_failure_};
}

}  // namespace millrace::stream
