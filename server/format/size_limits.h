#pragma once

#include <map>
#include <string>

#include "base/error.h"

namespace millrace::format {

// TooLarge is the Error that a Producer throws when the broker refuses a record for its size.
struct TooLarge : Error {
  TooLarge(std::string of_topic, size_t body_bytes, bool alone, std::string setting)
      : Error(ErrorKind::kRefused, fmt::format("a message is over {}", setting)),
        topic(std::move(of_topic)),
        bytes(body_bytes),
        was_alone(alone),
        limit_name(std::move(setting)) {}

  std::string topic;
  size_t bytes;
  bool was_alone;          // If not, the batch that held it may be to blame.
  std::string limit_name;  // Such as "the topic's max.message.bytes".
};

// SizeLimits says how large each topic's messages may be. It is a plain value: the publisher lowers
// its own after each TooLarge, and gives each new encoder a copy.
class SizeLimits {
 public:
  struct OfTopic {
    size_t split_at;  // Only a single row goes beyond it.
    size_t most;
    std::string name;
  };

  SizeLimits(size_t body_bytes, std::string setting)
      : usual_{body_bytes, body_bytes, std::move(setting)} {}

  const OfTopic& Of(std::string_view topic) const {
    const auto found = learnt_.find(topic);
    return found != learnt_.end() ? found->second : usual_;
  }
  // The true limit is anywhere below the refused size, so a smaller single row is still tried.
  void Learn(const TooLarge& refusal) {
    learnt_.insert_or_assign(refusal.topic,
                             OfTopic{refusal.bytes / 2, refusal.bytes - 1, refusal.limit_name});
  }

 private:
  OfTopic usual_;
  std::map<std::string, OfTopic, std::less<>> learnt_;
};

}  // namespace millrace::format
