#pragma once

#include <memory>
#include <optional>
#include <string>

#include "server/binlog/event.h"

struct ZSTD_DCtx_s;

namespace millrace::binlog {

// PayloadReader unpacks a compressed transaction one event at a time, so that it is never in memory
// whole. A GroupReader owns it and calls it from one thread. It throws kCorrupt for damaged data,
// and kRefused for an unknown compression.
class PayloadReader {
 public:
  // `payload` is borrowed until Next has returned nothing.
  void Start(const Event& payload);
  // The event is valid until the next call.
  std::optional<Event> Next();

 private:
  struct FreeContext {
    void operator()(ZSTD_DCtx_s* context) const;
  };

  // Makes `size` unread bytes available; false if the payload ends first.
  bool Fill(size_t size);
  size_t Unpack(char* out, size_t room);

  std::unique_ptr<ZSTD_DCtx_s, FreeContext> context_;
  EventPlace place_;
  bool compressed_ = false;
  bool frame_open_ = false;
  std::string_view input_;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace millrace::binlog
