#pragma once

#include <string>

#include <boost/asio/ssl/context.hpp>

#include "net/tls_settings.h"

namespace millrace::net {

// These functions set up the client's side of TLS. Both throw kInvalid.
boost::asio::ssl::context ClientContext(const TlsSettings& tls);
// Sets `host` as the name to send (SNI) and, for kVerifyIdentity, to find in the certificate.
void NameServer(SSL* handle, const TlsSettings& tls, const std::string& host);

}  // namespace millrace::net
