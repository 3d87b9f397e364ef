#include "server/mysql/server_error.h"

namespace millrace::mysql {
namespace {

// Empty for the errors that heal by themselves.
std::string_view CureOf(int code) {
  switch (code) {
    case 1045:  // Access denied.
    case 1130:  // Host not allowed.
    case 1524:  // Plugin not loaded, which an account that does not exist can get too.
    case 1862:  // Password expired.
    case 3118:  // Account locked.
      return "check the account's name, password and host, whether it requires TLS, and that it "
             "has REPLICATION SLAVE";
    case 1044:
    case 1142:
    case 1227:
      return "run GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* for the account";
    case 3159:
      return "set canal.instance.master.sslMode to REQUIRED or stricter";
    case 1236:
      return "the source cannot send its binlog from this position";
    default:
      return {};
  }
}

}  // namespace

ServerError::ServerError(int code, std::string_view message)
    : Error(CureOf(code).empty() ? ErrorKind::kUnavailable : ErrorKind::kRefused,
            fmt::format("MySQL error {}: {}{}{}", code, message, CureOf(code).empty() ? "" : "; ",
                        CureOf(code))),
      code_(code),
      reason_size_(fmt::formatted_size("MySQL error {}: {}", code, message)) {}

bool ServerError::transient() const {
  const bool of_client = code_ == 0 || (code_ >= 2000 && code_ < 3000);
  // Shutdown, lock timeout, deadlock, query killed, connection killed.
  return of_client || code_ == 1053 || code_ == 1205 || code_ == 1213 || code_ == 1317 ||
         code_ == 1927;
}

}  // namespace millrace::mysql
