#include "server/format/size_limits.h"

namespace millrace::format {

const SizeLimits::OfTopic& SizeLimits::Of(std::string_view topic) const {
  const auto found = learnt_.find(topic);
  return found != learnt_.end() ? found->second : usual_;
}

// The true limit lies anywhere below, so a smaller single row still gets its try.
void SizeLimits::Learn(const TooLarge& refusal) {
  learnt_.insert_or_assign(refusal.topic,
                           OfTopic{refusal.bytes / 2, refusal.bytes - 1, refusal.limit_name});
}

}  // namespace millrace::format
