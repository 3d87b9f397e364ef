#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/mutex.h"
#include "net/tls_settings.h"

struct ssl_st;
struct ssl_ctx_st;

namespace millrace::net {

// TlsContext holds a port's key and certificates, for TLS 1.2 and 1.3. The port's server owns it,
// and any thread may use it. Each new connection gets the current identity, so renewals take hold.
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

// TlsFilter is the server's side of one TLS connection. It does no I/O: the connection that owns it
// passes the bytes in and out, on one thread. It throws kCorrupt if TLS fails.
class TlsFilter {
 public:
  explicit TlsFilter(const TlsContext& context);

  std::string Open(std::string_view received);  // Decrypts, and returns the text that is complete.
  void Seal(std::string_view text);             // Encrypts. Text must wait for established().
  std::string TakeOutput();                     // Returns the bytes to send, after Open or Seal.
  bool established() const;

 private:
  std::shared_ptr<ssl_st> link_;
};

}  // namespace millrace::net
