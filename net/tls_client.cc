#include "net/tls_client.h"

#include <algorithm>

#include <boost/asio/ip/address.hpp>

#include "base/error.h"

namespace millrace::net {

namespace asio = boost::asio;

asio::ssl::context ClientContext(const TlsSettings& tls) try {
  asio::ssl::context context(asio::ssl::context::tls_client);
  const auto allows = [&](const char* name) { return std::ranges::count(tls.versions, name) > 0; };
  SSL_CTX* handle = context.native_handle();
  SSL_CTX_set_min_proto_version(handle, allows("TLSv1.2") ? TLS1_2_VERSION : TLS1_3_VERSION);
  SSL_CTX_set_max_proto_version(handle, allows("TLSv1.3") ? TLS1_3_VERSION : TLS1_2_VERSION);
  if (tls.mode >= TlsMode::kVerifyCa) {
    context.set_verify_mode(asio::ssl::verify_peer);
    if (const std::string trusted = tls.trusted_certificates.Get(); trusted.empty()) {
      context.set_default_verify_paths();
    } else {
      context.add_certificate_authority(asio::buffer(trusted));
    }
  }
  if (const KeyAndCertificates own = tls.identity.Get(); !own.certificates.empty()) {
    context.use_certificate_chain(asio::buffer(own.certificates));
    context.use_private_key(asio::buffer(own.key), asio::ssl::context::pem);
  }
  return context;
} catch (const boost::system::system_error& error) {
  Fail(ErrorKind::kInvalid, "cannot use the key stores: {}", error.what());
}

void NameServer(SSL* handle, const TlsSettings& tls, const std::string& host) {
  boost::system::error_code not_an_address;
  asio::ip::make_address(host, not_an_address);
  if (not_an_address) SSL_set_tlsext_host_name(handle, host.c_str());
  if (tls.mode == TlsMode::kVerifyIdentity && SSL_set1_host(handle, host.c_str()) != 1)
    Fail(ErrorKind::kInvalid, "a certificate cannot be checked against the name '{}'", host);
}

}  // namespace millrace::net
