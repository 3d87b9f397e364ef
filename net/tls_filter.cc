#include "net/tls_filter.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <array>
#include <utility>

#include "base/error.h"
#include "base/owned.h"

namespace millrace::net {
namespace {

[[noreturn]] void FailTls(ErrorKind kind, std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  Fail(kind, "{}: {}", what, reason != nullptr ? reason : "no reason is given");
}

Owned<BIO, BIO_free> Reading(const std::string& text) {
  return Owned<BIO, BIO_free>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::shared_ptr<SSL_CTX> ServerContext(const KeyAndCertificates& identity) {
  std::shared_ptr<SSL_CTX> owner(SSL_CTX_new(TLS_server_method()), &SSL_CTX_free);
  SSL_CTX* context = owner.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  const auto chain = Reading(identity.certificates);
  bool is_leaf = true;
  while (const Owned<X509, X509_free> next{
      PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr)}) {
    const bool taken = std::exchange(is_leaf, false)
                           ? SSL_CTX_use_certificate(context, next.get()) == 1
                           : SSL_CTX_add1_chain_cert(context, next.get()) == 1;
    if (!taken) FailTls(ErrorKind::kInvalid, "cannot use the server's certificate");
  }
  ERR_clear_error();  // OpenSSL records reaching the chain's end as an error.
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(Reading(identity.key).get(), nullptr, nullptr, nullptr));
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1)
    FailTls(ErrorKind::kInvalid, "cannot use the server's key");
  return owner;
}

}  // namespace

TlsContext::TlsContext(TlsIdentity identity)
    : identity_(std::move(identity)), loaded_(identity_.Get()), context_(ServerContext(loaded_)) {}

std::shared_ptr<SSL_CTX> TlsContext::Current() const {
  const MutexLock lock(mutex_);
  if (KeyAndCertificates present = identity_.Get(); present != loaded_) {
    context_ = ServerContext(present);
    loaded_ = std::move(present);
  }
  return context_;
}

TlsFilter::TlsFilter(const TlsContext& context)
    : link_(SSL_new(context.Current().get()), &SSL_free) {
  SSL_set_bio(link_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_accept_state(link_.get());
}

std::string TlsFilter::Open(std::string_view received) {
  BIO_write(SSL_get_rbio(link_.get()), received.data(), static_cast<int>(received.size()));
  std::string text;
  std::array<char, 4096> piece{};
  size_t size = 0;
  ERR_clear_error();
  while (SSL_read_ex(link_.get(), piece.data(), piece.size(), &size) == 1)
    text.append(piece.data(), size);
  if (SSL_get_error(link_.get(), 0) == SSL_ERROR_SSL)
    FailTls(ErrorKind::kCorrupt, "TLS has failed");
  return text;
}

void TlsFilter::Seal(std::string_view text) {
  if (size_t size = 0;
      !text.empty() && SSL_write_ex(link_.get(), text.data(), text.size(), &size) != 1) {
    FailTls(ErrorKind::kCorrupt, "TLS has failed");
  }
}

std::string TlsFilter::TakeOutput() {
  BIO* output = SSL_get_wbio(link_.get());
  std::string bytes(BIO_ctrl_pending(output), '\0');
  BIO_read(output, bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

bool TlsFilter::established() const { return SSL_is_init_finished(link_.get()) == 1; }

}  // namespace millrace::net
