#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "net/tls_settings.h"

struct ssl_st;
struct ssl_ctx_st;

namespace millrace::net {

// What the connections of one port share. TLS 1.2 and 1.3. Each new connection gets the identity
// as it is then.
class TlsContext {
 public:
  explicit TlsContext(TlsIdentity identity);  // Throws kInvalid.

 private:
  friend class TlsFilter;
  std::shared_ptr<ssl_ctx_st> Current() const;

  const TlsIdentity identity_;
  mutable Mutex mutex_;
  mutable KeyAndCertificates loaded_ GUARDED_BY(mutex_);
  mutable std::shared_ptr<ssl_ctx_st> context_ GUARDED_BY(mutex_);
};

// The server's side of one TLS connection, with no socket. Throws kCorrupt.
class TlsFilter {
 public:
  explicit TlsFilter(const TlsContext& context);

  std::string Open(std::string_view received);  // Gives the text that those bytes complete.
  void Seal(std::string_view text);             // Only once it is established.
  std::string TakeOutput();                     // What is to be sent, after either.
  bool established() const;

 private:
  std::shared_ptr<ssl_st> link_;
};

}  // namespace millrace::net
