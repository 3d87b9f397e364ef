#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "base/error.h"

namespace millrace::coordinator {

// These plain values describe how a destination and its consumers are doing.

enum class ConsumerState : uint8_t {
  kAway,  // The consumer has sent no request lately.
  kReading,
  kInterrupted,   // A server is out of reach.
  kBlocked,       // A check has failed.
  kDisconnected,  // Its client or output has no connection, and has not been away for long.
  kPaused,
};

constexpr auto NamesOf(ConsumerState /*unused*/) {
  return std::array{"away", "reading", "interrupted", "blocked", "disconnected", "paused"};
}

enum class DestinationState : uint8_t {
  kStarting,
  kServing,
  kInterrupted,
  kBlocked,
  kStandby,  // Only in a node's own report: another node may lead.
  kVacant,   // Only in the cluster's overview: no node leads.
  kPaused,
};

constexpr auto NamesOf(DestinationState /*unused*/) {
  return std::array{"starting", "serving", "interrupted", "blocked", "standby", "vacant", "paused"};
}

// Problem says why a destination or a consumer has stopped. It is empty while nothing has.
struct Problem {
  std::string reason;
  Cause cause = Cause::kOther;

  static Problem Of(const std::exception& failure) {
    return {failure.what(), TypeOf(failure).cause};
  }
  bool empty() const { return reason.empty(); }
  std::string label() const { return empty() ? "" : NameOf(cause); }
  bool operator==(const Problem&) const = default;
};

struct ConsumerStatus {
  ConsumerState state = ConsumerState::kAway;
  Problem problem;
  std::optional<int64_t> lag_seconds;  // The age of the oldest change that is not acknowledged.

  std::string output;  // Its name, if it is a named output.
  std::string output_type;
  std::optional<bool> connected;  // To its client, broker or target; unknown for an older leader.
  std::string peer;               // The client's address, as of its last request.
  std::optional<int64_t> last_request;  // In seconds since the epoch.

  // Whether it is a named output whose problem concerns no other consumer.
  bool IsBlockedAlone() const;

  bool operator==(const ConsumerStatus&) const = default;
};

// LeaderStatus is what a destination's leader publishes in ZooKeeper for other nodes and for
// `millrace status`. It holds no row values and no secrets.
struct LeaderStatus {
  DestinationState state = DestinationState::kStarting;
  Problem problem;
  std::string source;
  std::string history;  // The TSDB's id.
  std::vector<std::string> warnings;
  std::map<int16_t, ConsumerStatus> consumers;

  bool troubled() const { return !problem.empty(); }
  // Whether it is troubled, or has only outputs to serve and each has a problem. Another node may
  // then do better.
  bool ServesNobody() const;
  // Whether the two are equal, except that the lag of an absent consumer may differ by 2%, and the
  // last request of a connected one by 30 s. Those grow all the time, and are not worth a write
  // each second.
  bool IsCloseTo(LeaderStatus other) const;

  std::string ToText() const;
  static LeaderStatus Parse(const std::string& text);  // Text that cannot be read gives kStarting.

  bool operator==(const LeaderStatus&) const = default;
};

}  // namespace millrace::coordinator
