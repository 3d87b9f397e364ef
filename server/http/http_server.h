#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <future>
#include <list>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "net/listen.h"
#include "net/tls_filter.h"

namespace millrace::http {

struct Request {
  std::string path;  // Without the query.
  std::string accept;
  std::string authorization;
  std::string peer;
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

Response MetricsResponse(const std::vector<prometheus::MetricFamily>& families);

// Answers GET and HEAD, one for each connection, from construction to destruction. Each
// connection gets a thread; while none can be started, they are answered one after another.
class HttpServer {
 public:
  using Handler =
      std::function<Response(const Request&)>;  // It may block, and runs on many threads.

  HttpServer(net::ListeningSocket socket, const std::optional<net::TlsIdentity>& tls,
             Handler handler);
  ~HttpServer();

 private:
  struct Connection {
    FileDescriptor socket;
    std::future<void> done;
  };

  void Accept(const std::stop_token& stop);
  // With `patience`, a client gets only that long to ask, and as long to take the answer.
  void Serve(int socket, const std::string& peer,
             std::optional<std::chrono::seconds> patience = {}) const;

  const net::ListeningSocket socket_;
  std::optional<net::TlsContext> tls_;
  const Handler handler_;
  std::jthread thread_;
};

}  // namespace millrace::http
