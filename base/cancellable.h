#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>

namespace millrace {

// RunCancellable runs a blocking call that its library cannot interrupt, and throws what the call
// throws. Once `stop` is requested, it throws kCancelled at once and leaves the call to finish on
// its own thread, so `call` must own all that it touches. Throws kUnavailable if no thread can
// start.
void RunCancellable(const std::stop_token& stop, std::function<void()> call);

// CallCancellable does the same for a call that returns a value.
template <typename Call>
std::invoke_result_t<Call> CallCancellable(const std::stop_token& stop, Call call) {
  const auto result = std::make_shared<std::optional<std::invoke_result_t<Call>>>();
  RunCancellable(stop, [result, call = std::move(call)] { *result = call(); });
  return std::move(result->value());
}

}  // namespace millrace
