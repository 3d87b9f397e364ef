#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace millrace::coordinator {

struct ConsumerStatus {
  // "reading"; "away" (it has sent no request lately); "interrupted" (a server is out of reach);
  // or "blocked" (a check has failed).
  std::string state;
  std::string reason;
  std::optional<int64_t> lag_seconds;  // The age of the oldest change that is not acknowledged.

  bool operator==(const ConsumerStatus&) const = default;
};

// What a destination's leader tells others. It holds no row values and no secrets.
struct LeaderStatus {
  std::string state = "starting";  // Else "serving", "interrupted" or "blocked".
  std::string reason;
  std::string source;
  std::string history;  // The TSDB's id.
  std::vector<std::string> warnings;
  std::map<int16_t, ConsumerStatus> consumers;

  bool troubled() const { return !reason.empty(); }
  // Equal, but that the lag of a consumer that is away, which only grows, may differ by 2%.
  bool IsCloseTo(LeaderStatus other) const;
  std::string ToText() const;
  static LeaderStatus Parse(const std::string& text);  // What cannot be read is "starting".
  bool operator==(const LeaderStatus&) const = default;
};

}  // namespace millrace::coordinator
