#include "server/mysql/server_error.h"

namespace millrace::mysql {
namespace {

struct Diagnosis {
  Cause cause;
  std::string_view cure;  // Empty if the error may go away by itself.
};

Diagnosis Diagnose(int code) {
  switch (code) {
    case 1045:  // Access denied.
    case 1130:  // Host not allowed.
    case 1524:  // Plugin not loaded. An account that does not exist can get this too.
    case 1862:  // Password expired.
    case 3118:  // Account locked.
      return {Cause::kAccess,
              "check the account's name, password and host, whether it requires TLS, and that it "
              "has REPLICATION SLAVE"};
    case 1044:  // No access to the database.
    case 1142:  // No access to the table.
    case 1227:  // A privilege is missing.
      return {Cause::kAccess,
              "run GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* for the account"};
    case 3159:
      return {Cause::kOther, "set canal.instance.master.sslMode to REQUIRED or stricter"};
    case 1236:
      return {Cause::kOther, "the source cannot send its binlog from this position"};
    case 1040:  // Too many connections.
    case 1053:  // Shutdown.
      return {Cause::kSourceUnreachable};
    default:  // The client library's own errors start at 2000.
      return {code / 100 == 20 ? Cause::kSourceUnreachable : Cause::kOther};
  }
}

Error Describe(int code, std::string_view message) {
  const auto [cause, cure] = Diagnose(code);
  return {{cure.empty() ? ErrorKind::kUnavailable : ErrorKind::kRefused, cause},
          fmt::format("MySQL error {}: {}{}{}", code, message, cure.empty() ? "" : "; ", cure)};
}

}  // namespace

ServerError::ServerError(int code, std::string_view message)
    : Error(Describe(code, message)),
      code_(code),
      reason_size_(fmt::formatted_size("MySQL error {}: {}", code, message)) {}

bool ServerError::transient() const {
  const bool of_client = code_ == 0 || (code_ >= 2000 && code_ < 3000);
  // Shutdown, lock timeout, deadlock, query killed, connection killed.
  return of_client || code_ == 1053 || is_lock_timeout() || code_ == 1213 || code_ == 1317 ||
         code_ == 1927;
}

}  // namespace millrace::mysql
