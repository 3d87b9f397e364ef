#include "server/http/http_server.h"

#include <netdb.h>
#include <poll.h>
#include <prometheus/text_serializer.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>
#include <utility>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/error.h"
#include "base/threads.h"

namespace millrace::http {
namespace {

namespace beast = boost::beast::http;
using Clock = std::chrono::steady_clock;

constexpr size_t kMostConnections = 128;
constexpr uint32_t kMostHeaderBytes = 16 * 1024;
constexpr std::chrono::seconds kTimeToAsk{10};
constexpr std::chrono::seconds kTimeToListen{30};
constexpr std::chrono::seconds kTimeWhileOthersWait{1};

// A connection whose calls end at a deadline, with kUnavailable.
class Link {
 public:
  Link(int socket, const std::optional<net::TlsContext>& tls,
       std::optional<std::chrono::seconds> patience)
      : socket_(socket),
        time_to_listen_(patience.value_or(kTimeToListen)),
        deadline_(Clock::now() + patience.value_or(kTimeToAsk)) {
    if (tls) tls_.emplace(*tls);
  }

  std::string Read() {
    std::array<char, 4096> chunk{};
    Wait(POLLIN);
    const ssize_t size = ::recv(socket_, chunk.data(), chunk.size(), 0);
    if (size <= 0) Fail(ErrorKind::kUnavailable, "the client has left");
    std::string bytes(chunk.data(), size);
    if (!tls_) return bytes;
    bytes = tls_->Open(bytes);
    Send(tls_->TakeOutput());
    return bytes;
  }

  void Write(std::string_view text) {
    deadline_ = Clock::now() + time_to_listen_;
    if (!tls_) return Send(text);
    tls_->Seal(text);
    Send(tls_->TakeOutput());
  }

 private:
  void Send(std::string_view bytes) {
    while (!bytes.empty()) {
      Wait(POLLOUT);
      const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (sent < 0) Fail(ErrorKind::kUnavailable, "the client has left");
      bytes.remove_prefix(sent);
    }
  }

  void Wait(int16_t events) const {
    pollfd watched{socket_, events};
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()).count();
    if (left <= 0 || ::poll(&watched, 1, static_cast<int>(left)) <= 0)
      Fail(ErrorKind::kUnavailable, "the client is too slow");
  }

  const int socket_;
  std::optional<net::TlsFilter> tls_;
  const std::chrono::seconds time_to_listen_;
  Clock::time_point deadline_;
};

std::string TextOf(const Response& response, bool with_body) {
  const auto reason = beast::obsolete_reason(beast::int_to_status(response.status));
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n",
      response.status, std::string(reason), response.type, response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n" + (with_body ? response.body : "");
}

}  // namespace

Response MetricsResponse(const std::vector<prometheus::MetricFamily>& families) {
  std::string text = prometheus::TextSerializer().Serialize(families);
  // A whole bound is written "10.0", as in Canal and OpenMetrics: queries match on the text.
  constexpr std::string_view kBound = ",le=\"";
  for (size_t at = text.find(kBound); at != std::string::npos; at = text.find(kBound, at)) {
    at = text.find_first_not_of("0123456789", at + kBound.size());
    if (text[at] == '"') text.insert(at, ".0");
  }
  return {200, std::move(text), "text/plain; version=0.0.4; charset=utf-8"};
}

HttpServer::HttpServer(net::ListeningSocket socket, const std::optional<net::TlsIdentity>& tls,
                       Handler handler)
    : socket_(std::move(socket)), handler_(std::move(handler)) {
  if (tls) tls_.emplace(*tls);
  thread_ = StartThread([this](const std::stop_token& stop) { Accept(stop); });
}

HttpServer::~HttpServer() {
  thread_.request_stop();
  ::shutdown(socket_.file.get(), SHUT_RDWR);  // Ends the accept.
}

void HttpServer::Accept(const std::stop_token& stop) {
  std::list<Connection> connections;
  bool lacks_threads = false;
  while (!stop.stop_requested()) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    FileDescriptor socket(
        ::accept4(socket_.file.get(), reinterpret_cast<sockaddr*>(&address), &size, SOCK_CLOEXEC));
    std::erase_if(connections, [](const Connection& each) {
      return each.done.wait_for(Clock::duration()) == std::future_status::ready;
    });
    if (!socket && !stop.stop_requested())
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!socket || connections.size() >= 2 * kMostConnections) continue;
    // The oldest makes way, so that silent clients cannot keep a probe out. Its thread may take a
    // while to end, hence the second limit.
    if (connections.size() >= kMostConnections)
      ::shutdown(std::prev(connections.end(), kMostConnections)->socket.get(), SHUT_RDWR);
    std::array<char, NI_MAXHOST> peer{};
    ::getnameinfo(reinterpret_cast<sockaddr*>(&address), size, peer.data(), peer.size(), nullptr, 0,
                  NI_NUMERICHOST);
    try {
      std::future<void> done =
          RunAsync([this, socket = socket.get(), peer] { Serve(socket, peer.data()); });
      connections.push_back({std::move(socket), std::move(done)});
      lacks_threads = false;
    } catch (const Error& error) {
      // The probes and the status matter most just then.
      if (!std::exchange(lacks_threads, true))
        spdlog::warn("HTTP requests are answered one at a time: {}", error.what());
      Serve(socket.get(), peer.data(), kTimeWhileOthersWait);
    }
  }
  for (const Connection& connection : connections) ::shutdown(connection.socket.get(), SHUT_RDWR);
}

void HttpServer::Serve(int socket, const std::string& peer,
                       std::optional<std::chrono::seconds> patience) const try {
  Link link(socket, tls_, patience);
  beast::request_parser<beast::empty_body> parser;
  parser.header_limit(kMostHeaderBytes);
  boost::system::error_code error = beast::error::need_more;
  for (std::string received; error == beast::error::need_more;) {
    received += link.Read();
    if (!received.empty()) received.erase(0, parser.put(boost::asio::buffer(received), error));
  }
  const auto& asked = parser.get();
  Response response{400, "This is no HTTP request, or its header has over 16 KiB.\n"};
  if (!error && asked.method() != beast::verb::get && asked.method() != beast::verb::head) {
    response = {.status = 405,
                .body = "Only GET and HEAD are served.\n",
                .headers = {{"Allow", "GET, HEAD"}}};
  } else if (!error) {
    const std::string target(asked.target());
    response =
        handler_({target.substr(0, target.find('?')), std::string(asked[beast::field::accept]),
                  std::string(asked[beast::field::authorization]), peer});
  }
  link.Write(TextOf(response, error || asked.method() != beast::verb::head));
  ::shutdown(socket, SHUT_WR);
} catch (const std::exception&) {
  ::shutdown(socket, SHUT_RDWR);
}

}  // namespace millrace::http
