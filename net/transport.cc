#include "net/transport.h"

#include <algorithm>

#include <boost/asio/connect.hpp>

#include "base/cancellable.h"

namespace millrace::net {

namespace asio = boost::asio;

using asio::ip::tcp;
using boost::system::error_code;

namespace {

std::vector<tcp::endpoint> Resolve(const std::string& host, uint16_t port,
                                   const std::stop_token& stop, error_code& error) {
  const auto address = asio::ip::make_address(host, error);
  if (!error) return {{address, port}};
  const auto [found, failure] = CallCancellable(stop, [host, port] {
    asio::io_context io;
    error_code outcome;
    auto results = tcp::resolver(io).resolve(host, std::to_string(port), outcome);
    return std::pair(std::move(results), outcome);
  });
  error = failure;
  return {found.begin(), found.end()};
}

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

}  // namespace

error_code Transport::Connect(const std::string& host, uint16_t port, const std::stop_token& stop) {
  error_code error;
  const auto endpoints = Resolve(host, port, stop, error);
  if (error) return error;
  error = Await([&](const Done& done) {
    asio::async_connect(socket, endpoints,
                        [done](const error_code& result, const tcp::endpoint&) { done(result); });
  });
  if (!error) socket.set_option(tcp::no_delay(true), error);
  return error;
}

void Transport::StartTls(const TlsSettings& settings, const std::string& host,
                         std::string_view trust_setting) {
  auto& stream = tls.emplace(socket, context.emplace(ClientContext(settings)));
  SSL* handle = stream.native_handle();
  error_code not_an_address;
  asio::ip::make_address(host, not_an_address);
  if (not_an_address) SSL_set_tlsext_host_name(handle, host.c_str());  // The name to send (SNI).
  if (settings.mode == TlsMode::kVerifyIdentity && SSL_set1_host(handle, host.c_str()) != 1)
    Fail(ErrorKind::kInvalid, "a certificate cannot be checked against the name '{}'", host);
  const error_code error = Await(
      [&](const Done& done) { stream.async_handshake(asio::ssl::stream_base::client, done); });
  if (!error) return;
  if (const auto verdict = SSL_get_verify_result(handle);
      settings.mode >= TlsMode::kVerifyCa && verdict != X509_V_OK) {
    Fail(ErrorKind::kRefused,
         "the TLS certificate of {} is not accepted: {}; check {} and the host name", host,
         X509_verify_cert_error_string(verdict), trust_setting);
  }
  throw HandshakeError(fmt::format("the TLS handshake with {} failed: {}", host, error.message()));
}

}  // namespace millrace::net
