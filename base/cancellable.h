#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>

namespace millrace {

// Runs a blocking call of a library that cannot be interrupted, and throws what it throws. Once
// `stop` is requested, it throws kCancelled at once, and the call ends unobserved on a thread of
// its own. So `call` must own everything that it touches. Throws kUnavailable if no thread starts.
void RunCancellable(const std::stop_token& stop, std::function<void()> call);

// The same for a call with a result.
template <typename Call>
std::invoke_result_t<Call> CallCancellable(const std::stop_token& stop, Call call) {
  const auto result = std::make_shared<std::optional<std::invoke_result_t<Call>>>();
  RunCancellable(stop, [result, call = std::move(call)] { *result = call(); });
  return std::move(result->value());
}

}  // namespace millrace
