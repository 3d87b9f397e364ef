#include "server/http/http_server.h"

#include <prometheus/text_serializer.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <future>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "base/crypto.h"
#include "base/error.h"
#include "base/text.h"
#include "base/threads.h"
#include "net/listener.h"
#include "net/tls_filter.h"

namespace millrace::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::awaitable;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using Socket = asio::ip::tcp::socket;

constexpr size_t kMaxConnections = 256;
constexpr ptrdiff_t kMaxWaitingForClient = 128;
constexpr uint32_t kMaxHeaderBytes = 16 * 1024;
constexpr uint32_t kMaxBodyBytes = 1024 * 1024;
constexpr std::chrono::seconds kLingerTimeout{5};

std::string TextOf(const Response& response, bool with_body) {
  const auto reason = beast::obsolete_reason(beast::int_to_status(response.status));
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nConnection: close\r\n",
      response.status, std::string(reason), response.type, response.body.size());
  for (const auto& [name, value] : response.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n" + (with_body ? response.body : "");
}

class Connection;

// Shared holds what the connections have in common. Only the socket thread changes it.
struct Shared {
  const HttpServer::Handler handler;
  const Options options;
  const std::optional<net::TlsContext> tls;
  std::vector<Connection*> connections;  // The open ones, oldest first.
  bool lacks_threads = false;
};

// Connection reads one request and writes its response, on the socket thread. Its coroutine owns
// it. A failure of the socket or of TLS is thrown, which ends the coroutine.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, std::string peer, Shared& shared)
      : shared_(shared), socket_(std::move(socket)), request_{.peer = std::move(peer)} {
    if (shared.tls) tls_.emplace(*shared.tls);
    parser_.header_limit(kMaxHeaderBytes);
    parser_.body_limit(kMaxBodyBytes);
  }

  void Start() {
    asio::co_spawn(socket_.get_executor(), Serve(),
                   [self = shared_from_this()](const std::exception_ptr&) { self->Close(); });
    shared_.connections.push_back(this);
  }

  void Close() {
    error_code ignored;
    socket_.close(ignored);
    deadline_.cancel();
    std::erase(shared_.connections, this);
  }

  bool waits_for_client() const { return deadline_.expiry() != Clock::time_point::max(); }

 private:
  awaitable<void> Serve() {
    CloseAt(Clock::now() + shared_.options.read_timeout);
    std::optional<Response> response = co_await ReadRequest();
    if (!socket_.is_open()) co_return;
    if (!response) response = co_await CallHandler();
    CloseAt(Clock::now() + shared_.options.write_timeout);
    const std::string text = TextOf(*response, request_.method != "HEAD");
    co_await Write(text);
    // Closing with unread input would reset the connection, and the client could lose the response.
    // So discard its input until it closes its side, which makes the read throw.
    socket_.shutdown(Socket::shutdown_send);
    CloseAt(Clock::now() + kLingerTimeout);
    for (;;) co_await socket_.async_read_some(asio::buffer(chunk_), asio::use_awaitable);
  }

  void CloseAt(Clock::time_point time) {
    deadline_.expires_at(time);
    deadline_.async_wait([self = shared_from_this()](const error_code&) {
      if (self->deadline_.expiry() <= Clock::now()) self->Close();
    });
  }

  // Fills in request_, or returns the response that refuses it.
  awaitable<std::optional<Response>> ReadRequest() {
    error_code error;
    while (!error && !parser_.is_header_done()) error = co_await Parse();
    auto& message = parser_.get();
    request_.path = std::string(message.target().substr(0, message.target().find('?')));
    if (error) co_return Refusal(error);
    // Copy the fields now, because Beast adds a chunked body's trailers to them.
    request_.method = std::string(message.method_string());
    request_.query = std::string(
        message.target().substr(std::min(request_.path.size() + 1, message.target().size())));
    for (const auto& field : message)
      request_.fields[ToLower(std::string(field.name_string()))] = std::string(field.value());
    request_.accept = std::string(message[beast::field::accept]);
    request_.authorization = std::string(message[beast::field::authorization]);
    if (std::ranges::count(shared_.options.methods, request_.method) == 0) co_return WrongMethod();
    if (!parser_.is_done() && message.version() == 11 &&
        boost::beast::iequals(message[beast::field::expect], "100-continue")) {
      co_await Write("HTTP/1.1 100 Continue\r\n\r\n");
    }
    while (!error && !parser_.is_done()) error = co_await Parse();
    if (error) co_return Refusal(error);
    request_.body = std::move(message.body());
    co_return std::nullopt;
  }

  Response Refusal(unsigned status, const std::string& text) const {
    const auto& refuse = shared_.options.refuse;
    return refuse ? refuse(request_, status, text) : Response{status, text + "\n"};
  }

  Response Refusal(const error_code& error) const {
    if (error == beast::error::body_limit)
      return Refusal(413, "The request's body has over 1 MiB.");
    return Refusal(400, "This is no HTTP request, or its header has over 16 KiB.");
  }

  Response WrongMethod() const {
    Response response =
        Refusal(405, fmt::format("Only {} are served.", Join(shared_.options.methods, " and ")));
    response.headers.emplace_back("Allow", Join(shared_.options.methods, ", "));
    return response;
  }

  // Parses the next part of the request, and reads as much as that takes.
  awaitable<error_code> Parse() {
    // Beast 1.74 fails an assertion if it is given less than a whole last chunk, "0\r\n\r\n".
    const size_t least = parser_.is_header_done() && parser_.chunked() ? 5 : 1;
    for (;;) {
      error_code error = beast::error::need_more;
      if (input_.size() >= least) input_.erase(0, parser_.put(asio::buffer(input_), error));
      if (error != beast::error::need_more) co_return error;
      // Beast sets no limit on a chunk's extensions or on the trailers.
      if (input_.size() > kMaxHeaderBytes) co_return beast::error::header_limit;
      const size_t size =
          co_await socket_.async_read_some(asio::buffer(chunk_), asio::use_awaitable);
      const std::string_view bytes(chunk_.data(), size);
      input_ += tls_ ? tls_->Open(bytes) : bytes;
      if (tls_) co_await Write("");  // Sends our part of the handshake.
    }
  }

  awaitable<void> Write(std::string_view text) {
    std::string sealed;
    if (tls_) {
      tls_->Seal(text);
      text = sealed = tls_->TakeOutput();
    }
    co_await asio::async_write(socket_, asio::buffer(text), asio::use_awaitable);
  }

  // There is no pool: a small one would let slow handlers hold up the probes, and a large one would
  // keep threads that the destinations may need.
  awaitable<Response> CallHandler() {
    deadline_.expires_at(Clock::time_point::max());
    std::packaged_task<Response(const Request&)> call(std::cref(shared_.handler));
    asio::steady_timer done(socket_.get_executor(), Clock::time_point::max());
    std::jthread thread;
    try {
      thread = StartThread([&, executor = socket_.get_executor()] {
        call(request_);
        asio::post(executor, [&done] { done.cancel(); });
      });
    } catch (const Error& error) {
      if (!shared_.lacks_threads)
        spdlog::warn("HTTP requests are answered one at a time: {}", error.what());
      call(request_);  // The probes and the status matter most in such an outage.
    }
    shared_.lacks_threads = !thread.joinable();
    error_code cancelled;
    if (thread.joinable()) {
      co_await done.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
      thread.join();
    }
    co_return call.get_future().get();
  }

  Shared& shared_;
  Socket socket_;
  asio::steady_timer deadline_{socket_.get_executor()};  // It is unlimited while the handler runs.
  std::optional<net::TlsFilter> tls_;
  std::array<char, 4096> chunk_{};
  std::string input_;  // Received and decrypted, but not yet parsed.
  beast::request_parser<beast::string_body> parser_;
  Request request_;
};

}  // namespace

class HttpServer::Impl {
 public:
  Impl(const net::ListeningSocket& socket, const std::optional<net::TlsIdentity>& tls,
       Handler handler, Options options)
      : shared_{std::move(handler), std::move(options), std::optional<net::TlsContext>(tls)},
        listener_(io_, socket, {std::bind_front(&Impl::Admit, this), [this] { CloseAll(); }}) {}

 private:
  void Admit(Socket socket, const asio::ip::tcp::endpoint& peer) {
    // The oldest connection that waits for its client makes room, so that silent clients cannot
    // keep a probe out.
    const std::vector<Connection*>& all = shared_.connections;
    const ptrdiff_t waiting = std::ranges::count_if(all, &Connection::waits_for_client);
    if (waiting >= kMaxWaitingForClient || (waiting > 0 && all.size() >= kMaxConnections))
      (*std::ranges::find_if(all, &Connection::waits_for_client))->Close();
    if (all.size() < kMaxConnections)
      std::make_shared<Connection>(std::move(socket), peer.address().to_string(), shared_)->Start();
  }

  void CloseAll() {
    for (Connection* connection : std::exchange(shared_.connections, {})) connection->Close();
  }

  Shared shared_;
  asio::io_context io_{1};
  net::Listener listener_;
};

std::optional<std::pair<std::string, std::string>> Request::login() const {
  constexpr std::string_view kScheme = "basic ";
  if (!EqualsIgnoringCase(authorization.substr(0, kScheme.size()), kScheme)) return std::nullopt;
  const std::string both = FromBase64(Trim(authorization.substr(kScheme.size()))).value_or("");
  const size_t colon = both.find(':');
  if (colon == std::string::npos) return std::nullopt;
  return std::pair(both.substr(0, colon), both.substr(colon + 1));
}

HttpServer::HttpServer(net::ListeningSocket socket, const std::optional<net::TlsIdentity>& tls,
                       Handler handler, Options options)
    : impl_(std::make_unique<Impl>(socket, tls, std::move(handler), std::move(options))) {}

HttpServer::~HttpServer() = default;

Response MetricsResponse(const std::vector<prometheus::MetricFamily>& families) {
  std::string text = prometheus::TextSerializer().Serialize(families);
  // Canal and OpenMetrics write a bucket's bound of 10 as "10.0", and queries match on that text.
  constexpr std::string_view kBound = ",le=\"";
  for (size_t at = text.find(kBound); at != std::string::npos; at = text.find(kBound, at)) {
    at = text.find_first_not_of("0123456789", at + kBound.size());
    if (text[at] == '"') text.insert(at, ".0");
  }
  return {200, std::move(text), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace millrace::http
