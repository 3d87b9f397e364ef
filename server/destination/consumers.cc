#include "server/destination/consumers.h"

#include <algorithm>

namespace millrace::destination {

void Consumers::Start(const Recipe& recipe, int16_t id, const coordinator::ConsumerRecord& record,
                      bool active) {
  Recipe own = recipe;
  own.reading.options.tables.subscription = filter::TablePatterns(record.filter);
  if (record.exact) own.reading.options.MakeExact();
  own.reading.options.copy = record.copy;
  own.reading.options.subscription = record.filter;
  const Cursor& stored = record.cursor.value();
  const MutexLock lock(mutex_);
  Consumer& consumer = consumers_[id];
  Retire(consumer);
  retired_moves_ += 1 + (consumer.feed ? consumer.feed->buffer.moves() : 0);
  consumer.subscribed = record.subscribed;
  consumer.feed = std::make_shared<stream::Feed>(
      settings_, consumer.feed ? consumer.feed->buffer.cursor() : stored, recipe.next_batch_id,
      active, consumer.feed ? consumer.feed->buffer.Read().stats : stream::StreamStats());
  consumer.feed->snapshot_requests.SetOrder(record.snapshot);
  if (closed_) return consumer.feed->buffer.Close();
  consumer.pending.emplace(std::move(own));
  StartPending(id, consumer);
}

void Consumers::StartPending(int16_t id, Consumer& consumer) try {
  const Recipe& recipe = *consumer.pending;
  consumer.stream = std::make_unique<stream::Stream>(
      settings_, recipe.reading, *recipe.schemas, consumer.feed,
      fmt::format("[{}] client {}", settings_.name, id), recipe.make_sink);
  consumer.pending.reset();
} catch (const std::exception& failure) {
  consumer.failure = failure.what();
}

bool Consumers::HasMissing() const {
  const MutexLock lock(mutex_);
  return std::ranges::any_of(consumers_,
                             [](const auto& each) { return each.second.pending.has_value(); });
}

void Consumers::StartMissing() {
  const MutexLock lock(mutex_);
  for (auto& [id, consumer] : consumers_) {
    if (consumer.pending) StartPending(id, consumer);
    if (consumer.pending) Fail(ErrorKind::kUnavailable, "client {}: {}", id, consumer.failure);
  }
}

void Consumers::Retire(Consumer& consumer) {
  consumer.pending.reset();
  if (consumer.stream) consumer.stream->RequestStop();
  if (consumer.feed) consumer.feed->buffer.Close();
  std::erase_if(retired_, [](const auto& stream) { return stream->finished(); });
  if (consumer.stream) retired_.push_back(std::move(consumer.stream));
}

void Consumers::End(int16_t id) {
  const MutexLock lock(mutex_);
  auto node = consumers_.extract(id);
  if (!node) return;
  Retire(node.mapped());
  retired_moves_ += 1 + node.mapped().feed->buffer.moves();
}

void Consumers::SetSubscribed(int16_t id, bool subscribed) {
  const MutexLock lock(mutex_);
  consumers_.at(id).subscribed = subscribed;
}

std::shared_ptr<stream::Feed> Consumers::Find(int16_t id) const {
  const MutexLock lock(mutex_);
  const auto found = consumers_.find(id);
  return found != consumers_.end() ? found->second.feed : nullptr;
}

std::shared_ptr<stream::Feed> Consumers::FindSubscribed(int16_t id) const {
  const MutexLock lock(mutex_);
  const auto found = consumers_.find(id);
  return found != consumers_.end() && found->second.subscribed ? found->second.feed : nullptr;
}

std::map<int16_t, std::shared_ptr<stream::Feed>> Consumers::Feeds() const {
  std::map<int16_t, std::shared_ptr<stream::Feed>> feeds;
  const MutexLock lock(mutex_);
  for (const auto& [id, consumer] : consumers_) feeds[id] = consumer.feed;
  return feeds;
}

std::map<int16_t, coordinator::ConsumerStatus> Consumers::Statuses() const {
  std::map<int16_t, coordinator::ConsumerStatus> statuses;
  const MutexLock lock(mutex_);
  for (const auto& [id, consumer] : consumers_) {
    if (consumer.stream) statuses[id] = consumer.stream->Status();
    if (consumer.pending)
      statuses[id] = {coordinator::ConsumerState::kInterrupted, {consumer.failure}};
  }
  return statuses;
}

uint64_t Consumers::Revision() const {
  const MutexLock lock(mutex_);
  uint64_t revision = retired_moves_;
  for (const auto& [id, consumer] : consumers_) revision += consumer.feed->buffer.moves();
  return revision;
}

void Consumers::RetryNow() {
  const MutexLock lock(mutex_);
  for (const auto& [id, consumer] : consumers_) {
    if (consumer.stream) consumer.stream->RetryNow();
  }
}

void Consumers::Close() {
  const MutexLock lock(mutex_);
  closed_ = true;
  for (auto& [id, consumer] : consumers_) Retire(consumer);
}

void Consumers::Join() {
  std::vector<std::unique_ptr<stream::Stream>> streams;
  const MutexLock lock(mutex_);  // Released first.
  streams.swap(retired_);
}

}  // namespace millrace::destination
