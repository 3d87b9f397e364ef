#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace millrace {

// ErrorKind tells the caller what to do about a failure.
enum class ErrorKind : uint8_t {
  kInvalid,      // A setting, argument or request is wrong.
  kCorrupt,      // Bytes that were read do not follow their format.
  kRefused,      // Going on could lose or misname data; an operator has to act.
  kUnavailable,  // A server or disk failed; the same call may succeed later.
  kCancelled,    // The owner asked the work to stop.
};

// Cause tells an operator why a destination has stopped. Each has a label in the metrics and a
// section in docs/runbook.md. Where several apply, report the first, which std::min gives.
enum class Cause : uint8_t {
  kBroker,
  kTooLarge,
  kSnapshot,
  kDiverged,
  kMissingTransactions,
  kPurged,
  kBinlogReset,
  kHistoryStale,
  kUnknownTable,
  kDamaged,
  kHistoryUnreachable,
  kStatementFormat,
  kIncident,
  kZooKeeper,
  kAccess,
  kSourceUnreachable,  // Code that talks to another kind of server replaces it with its own.
  kTarget,
  kHeldDdl,
  kOther,
};

constexpr auto NamesOf(Cause /*unused*/) {
  return std::array{"broker",
                    "too_large",
                    "snapshot",
                    "diverged",
                    "missing_transactions",
                    "purged",
                    "binlog_reset",
                    "history_stale",
                    "unknown_table",
                    "damaged",
                    "history_unreachable",
                    "statement_format",
                    "incident",
                    "zookeeper",
                    "access",
                    "source_unreachable",
                    "target",
                    "held_ddl",
                    "other"};
}

// ErrorType is an error's kind and cause. A kind alone converts to it.
struct ErrorType {
  constexpr ErrorType(ErrorKind of_kind, Cause with_cause = Cause::kOther)
      : kind(of_kind), cause(with_cause) {}

  ErrorKind kind;
  Cause cause;
};

// Error is the exception in which Millrace reports a failure. Its text names the cause and, where
// there is one, the way out. It never holds row values or secrets.
class Error : public std::runtime_error {
 public:
  Error(ErrorType type, const std::string& message) : std::runtime_error(message), type_(type) {}

  ErrorKind kind() const { return type_.kind; }
  Cause cause() const { return type_.cause; }
  ErrorType type() const { return type_; }  // Pass it on when you add to the message.

 private:
  ErrorType type_;
};

// An exception that is not an Error counts as kRefused, since nobody has planned for it.
ErrorType TypeOf(const std::exception& failure);
inline ErrorKind KindOf(const std::exception& failure) { return TypeOf(failure).kind; }
inline Error ToError(const std::exception& failure) { return {TypeOf(failure), failure.what()}; }

[[noreturn]] void FailWith(ErrorType type, fmt::string_view format, fmt::format_args args);

// Throws an Error with a formatted message.
template <typename... Args>
[[noreturn]] void Fail(ErrorType type, fmt::format_string<Args...> format, Args&&... args) {
  FailWith(type, format, fmt::make_format_args(args...));
}

}  // namespace millrace
