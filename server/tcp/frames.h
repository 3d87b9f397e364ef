#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "proto/batch.h"
#include "proto/requests.h"

namespace millrace::tcp {

// FrameReader cuts a client's bytes into frames. It allocates only for what has arrived, whatever
// length a frame claims. A Session owns it, and it is not thread-safe.
class FrameReader {
 public:
  void Append(std::string_view bytes);

  // Returns the next whole frame without its length prefix, valid until the next Append. Throws
  // kCorrupt as soon as a prefix is over `max_bytes`.
  std::optional<std::string_view> Next(size_t max_bytes);

  size_t buffered() const { return bytes_.size() - taken_; }

 private:
  std::string bytes_;
  size_t taken_ = 0;
};

// Reply is one frame for a client: `head`, then the pieces of `batch`.
struct Reply {
  std::string head;
  Batch batch;
};

// Canal's codes in an ACK.
enum class ErrorCode { kFailed = 400, kNoConsumer = 401, kNoBatchId = 402 };

Reply HandshakeReply(std::string_view seed);
Reply SuccessReply(bool extended = false);
Reply CopyReply(const Subscribed& subscribed);
Reply ErrorReply(ErrorCode code, std::string_view message);
// Throws kRefused if the batch is over 2 GiB, which is the most that a frame holds.
Reply BatchReply(Batch batch);

// Returns the start of `text` as valid UTF-8, for Java's decoder, and as one line, for the log.
std::string Printable(std::string_view text);

}  // namespace millrace::tcp
