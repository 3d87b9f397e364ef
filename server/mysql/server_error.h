#pragma once

#include <string_view>

#include "base/error.h"

namespace millrace::mysql {

// An error that MySQL or its client library reported. It is kRefused where waiting will not help.
class ServerError : public Error {
 public:
  ServerError(int code, std::string_view message);

  int code() const { return code_; }
  // Without the cure, which is one for a source.
  std::string_view reason() const { return {what(), reason_size_}; }
  // It speaks of the connection or of the server's state, not of the statement.
  bool transient() const;

 private:
  int code_;
  size_t reason_size_;
};

}  // namespace millrace::mysql
