#include "server/output/mysql/local_link.h"

#include "proto/fields.h"

namespace millrace::output {
namespace {

auto AskHost(const std::invocable auto& call) try { return call(); } catch (const Error& error) {
  throw Error({ErrorKind::kUnavailable, error.cause()}, error.what());
}

}  // namespace

LocalLink::LocalLink(Host& host, const client::Options& options, std::stop_token cut)
    : host_(host), options_(options), cut_(std::move(cut)) {
  const bool resumes = options.copy_hooks.resumes();
  AskHost([&] {
    subscribed_ = host_.Subscribe(resumes);
    host_.Rollback();
  });
}

void LocalLink::Ack(int64_t batch_id) {
  const std::string receipt = options_.copy_hooks.receipt();
  AskHost([&] { host_.Ack(batch_id, receipt); });
}

std::optional<Batch> LocalLink::Await(std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  for (bool is_last = false;; is_last = std::chrono::steady_clock::now() >= deadline) {
    // The buffer keeps each get that found nothing for as long as its Wake lives.
    const auto wake =
        std::make_shared<stream::EntryBuffer::Wake>([wakeup = wakeup_](bool) { wakeup->Notify(); });
    std::optional<Batch> batch = host_.Get({.fetch_size = options_.batch_kib, .eager = true}, wake);
    if (batch || is_last) return batch;
    if (!wakeup_->WaitFor(cut_, deadline - std::chrono::steady_clock::now())) return std::nullopt;
  }
}

client::ReceivedBatch LocalLink::Receive() {
  const std::chrono::milliseconds wait = waits_.front();
  waits_.pop_front();
  const Refill refill = options_.copy_hooks.refill();
  const Batch batch = AskHost([&] {
    if (!refill.id.empty()) host_.RequestRefill(refill);
    return Await(wait).value_or(Batch());
  });
  const auto frame = std::make_shared<std::string>();
  for (const std::string_view piece : batch.pieces) *frame += piece;
  client::ReceivedBatch received{batch.id, frame};
  for (Fields entries(*frame); entries.Next();) received.entries.push_back(entries.bytes());
  return received;
}

}  // namespace millrace::output
