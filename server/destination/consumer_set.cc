#include "server/destination/consumer_set.h"

namespace millrace::destination {

void ConsumerSet::Start(int16_t id, const coordinator::ConsumerRecord& record, bool active) {
  const std::shared_ptr<stream::Consumer> old = Find(id);
  if (old) old->Stop();  // From here on its cursor cannot move.
  // With a broker as the mode, there is no port for clients.
  const bool is_output = is_output_(id);
  if (settings_.mq && !is_output) active = false;
  const auto consumer = std::make_shared<stream::Consumer>(
      settings_, clock_, old ? old->buffer.cursor() : record.cursor.value(),
      [this] { return ++last_batch_id_; }, active,
      old ? old->buffer.Read().stats : stream::StreamStats(),
      std::bind_front(make_reader_, id, record));
  consumer->subscribed = record.subscribed;
  consumer->is_output = is_output;
  consumer->snapshot_requests.SetOrder(record.snapshot);
  if (closed_) consumer->Stop();
  consumer->Start();
  Replace(id, consumer);
}

void ConsumerSet::StartMissingReaders() {
  for (const auto& [id, consumer] : All()) {
    if (const coordinator::Problem problem = consumer->Start(); !problem.empty())
      Fail(ErrorKind::kUnavailable, "client {}: {}", id, problem.reason);
  }
}

void ConsumerSet::Remove(int16_t id) {
  if (const std::shared_ptr<stream::Consumer> old = Find(id)) old->Stop();
  Replace(id, nullptr);
}

void ConsumerSet::Replace(int16_t id, std::shared_ptr<stream::Consumer> next) {
  std::erase_if(replaced_, [](const auto& old) {
    if (!old->finished()) return false;
    old->Join();
    return true;
  });
  const MutexLock lock(mutex_);
  ++past_revisions_;
  if (const auto old = consumers_.extract(id)) {
    past_revisions_ += old.mapped()->buffer.moves();
    replaced_.push_back(old.mapped());
  }
  if (next) consumers_[id] = std::move(next);
}

void ConsumerSet::Close() {
  closed_ = true;
  for (const auto& [id, consumer] : All()) consumer->Stop();
}

void ConsumerSet::Join() {
  for (const auto& [id, consumer] : All()) consumer->Join();
  for (const auto& consumer : replaced_) consumer->Join();
}

std::shared_ptr<stream::Consumer> ConsumerSet::Find(int16_t id) const {
  const MutexLock lock(mutex_);
  const auto found = consumers_.find(id);
  return found != consumers_.end() ? found->second : nullptr;
}

ConsumerSet::Map ConsumerSet::All() const {
  const MutexLock lock(mutex_);
  return consumers_;
}

bool ConsumerSet::LacksReaders() const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(consumers_,
                             [](const auto& each) { return each.second->lacks_reader(); });
}

uint64_t ConsumerSet::Revision() const {
  const MutexLock lock(mutex_);
  uint64_t revision = past_revisions_;
  for (const auto& [id, consumer] : consumers_) revision += consumer->buffer.moves();
  return revision;
}

}  // namespace millrace::destination
