#pragma once

#include <deque>

#include "base/wakeup.h"
#include "client/link.h"
#include "client/options.h"
#include "server/output/output.h"

namespace millrace::output {

// LocalLink lets the client library consume from its own process, with no socket and no login. It
// keeps the contract of client::Link, so every refusal of a get or an ack is kUnavailable.
class LocalLink : public client::Link {
 public:
  // Subscribes. `host` and `options` must outlive it.
  LocalLink(Host& host, const client::Options& options, std::stop_token cut);

  bool is_extended() const override { return true; }
  const Subscribed& subscribed() const override { return subscribed_; }
  void Get(std::chrono::milliseconds wait) override { waits_.push_back(wait); }
  void Ack(int64_t batch_id) override;
  void Flush() override {}
  client::ReceivedBatch Receive() override;

 private:
  std::optional<Batch> Await(std::chrono::milliseconds wait);

  Host& host_;
  const client::Options& options_;
  const std::stop_token cut_;
  const std::shared_ptr<Wakeup> wakeup_ = std::make_shared<Wakeup>();
  Subscribed subscribed_;
  std::deque<std::chrono::milliseconds> waits_;  // Of the gets that are not answered.
};

}  // namespace millrace::output
