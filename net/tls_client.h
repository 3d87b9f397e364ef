#pragma once

#include <string>

#include <boost/asio/ssl/context.hpp>

#include "net/tls_settings.h"

namespace millrace::net {

// Both throw kInvalid.
boost::asio::ssl::context ClientContext(const TlsSettings& tls);
// Sends the name in the handshake, and checks the certificate against it if the mode says so.
void NameServer(SSL* handle, const TlsSettings& tls, const std::string& host);

}  // namespace millrace::net
