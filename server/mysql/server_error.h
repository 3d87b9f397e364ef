#pragma once

#include <string_view>

#include "base/error.h"

namespace millrace::mysql {

// ServerError is an error that MySQL or its client library has reported. Its kind is kRefused if
// Millrace knows a cure, which the text then names, and kUnavailable otherwise.
class ServerError : public Error {
 public:
  ServerError(int code, std::string_view message);

  int code() const { return code_; }
  // The text without the cure, since the cure is worded for a source and may not suit other
  // servers.
  std::string_view reason() const { return {what(), reason_size_}; }
  // Whether the connection or the server's state is at fault, rather than the statement.
  bool transient() const;
  // Whether a table that the statement names, or its database, does not exist.
  bool lacks_table() const { return code_ == 1146 || code_ == 1049; }
  bool is_lock_timeout() const { return code_ == 1205; }

 private:
  int code_;
  size_t reason_size_;
};

}  // namespace millrace::mysql
