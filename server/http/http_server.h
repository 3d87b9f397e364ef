#pragma once

#include <prometheus/metric_family.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <map>
#include <string_view>
#include "net/listen.h"
#include "net/tls_settings.h"

namespace millrace::http {

struct Request {
  std::string method;
  std::string path;  // Without the query.
  std::string accept;
  std::string authorization;
  std::string peer;  // The client's IP address.
  std::string body;
  std::string query;                          // As it was sent, without the question mark.
  std::map<std::string, std::string> fields;  // The whole header, with the names in lower case.

  std::string field(const std::string& name) const {
    return fields.contains(name) ? fields.at(name) : "";
  }
  // The user and password of a Basic login, if it has one.
  std::optional<std::pair<std::string, std::string>> login() const;
};

struct Response {
  unsigned status = 200;
  std::string body;  // The server leaves it out for HEAD.
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

Response MetricsResponse(const std::vector<prometheus::MetricFamily>& families);

struct Options {
  std::vector<std::string> methods = {"GET", "HEAD"};  // Any other gets 405.
  // Makes the response to a request that the server itself refuses. By default it is the text.
  std::function<Response(const Request&, unsigned status, const std::string& text)> refuse;
  // A client has this long to send its whole request, and then to take the whole response.
  std::chrono::milliseconds read_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds write_timeout = std::chrono::seconds(30);
};

// HttpServer answers one request on each connection, from construction to destruction. The monitor
// and `millrace apply` own one each. One thread serves all sockets. A malformed request or a header
// over 16 KiB gets 400, a body over 1 MiB gets 413, and a client that is too slow is disconnected.
class HttpServer {
 public:
  // Each call has a thread to itself, so it may block; while no thread can start, calls take turns
  // on the socket thread. If it throws, the connection is closed without a response.
  using Handler = std::function<Response(const Request&)>;

  // Throws kInvalid if `tls` is unusable, and kUnavailable if the socket thread cannot start.
  HttpServer(net::ListeningSocket socket, const std::optional<net::TlsIdentity>& tls,
             Handler handler, Options options = {});
  ~HttpServer();  // Closes all connections, and waits for the handlers that are running.

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace millrace::http
