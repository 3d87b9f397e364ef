#include "server/tcp/tcp_server.h"

#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <set>
#include <span>
#include <utility>  // Asio 1.74 needs it first.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/crypto.h"
#include "base/error.h"
#include "net/address.h"
#include "net/listener.h"
#include "net/login_throttle.h"
#include "server/tcp/keyed_workers.h"
#include "server/tcp/log_throttle.h"
#include "server/tcp/session.h"

namespace millrace::tcp {
namespace {

namespace asio = boost::asio;
using asio::awaitable;
using boost::system::error_code;
using Socket = asio::ip::tcp::socket;
using Endpoint = asio::ip::tcp::endpoint;

constexpr size_t kMaxWorkers = 32;
constexpr int kKeepAliveAfterSeconds = 60;
constexpr Clock::time_point kNever = Clock::time_point::max();

auto Into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

std::string Describe(const Endpoint& endpoint) {
  return fmt::format("{} port {}", endpoint.address().to_string(), endpoint.port());
}

void Warn(LogThrottle& throttle, std::string_view subject, std::string_view problem) {
  if (const std::optional<size_t> held_back = throttle.Admit(Clock::now())) {
    spdlog::warn(
        "{}: {}{}", subject, problem,
        *held_back > 0 ? fmt::format(" ({} more warnings were left out)", *held_back) : "");
  }
}

class Connection;

// Shared holds what the connections have in common. Only the socket thread changes it.
struct Shared {
  config::ServerSettings settings;
  ConsumerService& service;
  std::weak_ptr<asio::io_context> io;  // Other threads may try to post after the server is gone.
  KeyedWorkers workers{kMaxWorkers};
  std::set<Connection*> connections;
  // There are two, so that clients without a login cannot crowd out the warnings about consumers.
  LogThrottle stranger_log;
  LogThrottle consumer_log;
  std::optional<net::TlsContext> tls;
  net::LoginThrottle logins;
};

// Connection carries out a Session's steps, on the socket thread. Its coroutines own it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, const Endpoint& peer, Shared& shared)
      : shared_(shared),
        socket_(std::move(socket)),
        name_("client " + Describe(peer)),
        address_(peer.address().to_string()),
        peer_(std::make_shared<std::string>(net::Address{address_, peer.port()}.text())),
        session_(shared.settings, shared.service, RandomBytes(Session::kSeedBytes), Clock::now()),
        pause_(socket_.get_executor()),
        watchdog_(socket_.get_executor()) {
    if (shared.tls) tls_.emplace(*shared.tls);
    shared_.connections.insert(this);
  }
  ~Connection() { shared_.connections.erase(this); }

  void Start() {
    for (const auto part : {&Connection::Serve, &Connection::CloseWhenIdle}) {
      asio::co_spawn(socket_.get_executor(), Run(shared_from_this(), part), asio::detached);
    }
  }

  void Close(std::string_view problem = "") {
    if (!socket_.is_open()) return;
    Report(problem);
    error_code ignored;
    socket_.close(ignored);
    pause_.cancel();
    watchdog_.cancel();
    shared_.connections.erase(this);
  }

 private:
  // Another thread fills in an Outcome, for the coroutine that waits for it.
  struct Outcome {
    std::atomic<bool> ready = false;
    std::optional<Step> step;
  };

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the coroutine owns the connection.
  static awaitable<void> Run(std::shared_ptr<Connection> self,
                             awaitable<void> (Connection::*part)()) {
    try {
      co_await ((*self).*part)();
      self->Close();
    } catch (const std::exception& error) {
      self->Close(error.what());
    }
  }

  awaitable<void> Serve() {
    SetSocketOptions();
    for (const Reply nothing; tls_ && !tls_->established() && socket_.is_open();) {
      co_await Read();
      co_await Write(nothing);
    }
    const Reply handshake = session_.Handshake();
    co_await Write(handshake);
    while (socket_.is_open()) {
      const bool was_logged_in = session_.logged_in();
      std::optional<Step> step = session_.Next();
      if (!step) {
        co_await Read();
        continue;
      }
      const Clock::time_point began = Clock::now();
      if (!was_logged_in) {
        const Outcome never;
        co_await Await(never, began + shared_.logins.Delay(address_, !session_.logged_in(), began),
                       false);
        watchdog_.cancel();  // A login changes the deadline, so have it computed again.
      }
      if (step->change) {
        step = co_await AwaitChange(*step->change);
      } else if (step->get) {
        step = co_await AwaitBatch(*step->get);
      }
      if (!step) break;
      Report(step->problem);
      if (was_logged_in) Count(*step, Clock::now() - began);
      if (step->reply) co_await Write(*step->reply);
      if (step->close) break;
    }
  }

  awaitable<void> CloseWhenIdle() {
    while (socket_.is_open()) {
      const Clock::time_point now = Clock::now();
      if (waiting_) last_write_ = now;
      const Clock::time_point deadline = session_.Deadline(last_read_, last_write_);
      if (deadline <= now) {
        Close(WhyIdle());
        break;
      }
      error_code cancelled;
      watchdog_.expires_at(deadline);
      co_await watchdog_.async_wait(Into(cancelled));
    }
  }

  std::string_view WhyIdle() const {
    if (session_.logged_in()) return "closed: it was idle for longer than it asked for at login";
    if (!tls_ || tls_->established()) return "closed: no login within millrace.login.timeout";
    return "closed: no TLS handshake within millrace.login.timeout; a client without TLS, such as "
           "Canal's, needs millrace.tls.ports = http";
  }

  void SetSocketOptions() {
    socket_.non_blocking(true);
    socket_.set_option(asio::ip::tcp::no_delay(true));
    // Only keep-alive detects a client that vanishes while its get waits without limit.
    socket_.set_option(Socket::keep_alive(true));
    // Linux's own probes take eleven minutes, in which the status would call it connected.
    for (const auto& [option, value] :
         {std::pair(TCP_KEEPIDLE, kKeepAliveAfterSeconds), {TCP_KEEPINTVL, 10}, {TCP_KEEPCNT, 6}})
      ::setsockopt(socket_.native_handle(), IPPROTO_TCP, option, &value, sizeof(value));
  }

  awaitable<void> Read() {
    error_code error;
    const size_t size = co_await socket_.async_read_some(asio::buffer(chunk_), Into(error));
    TakeChunk(size, error);
  }

  // Reads what has arrived, without waiting. That is how a waiting get notices a disconnect.
  void ReadAhead() {
    while (socket_.is_open()) {
      error_code error;
      const size_t size = socket_.read_some(asio::buffer(chunk_), error);
      if (error == asio::error::would_block) break;
      TakeChunk(size, error);
    }
  }

  void TakeChunk(size_t size, const error_code& error) {
    last_read_ = Clock::now();
    if (error) {
      Close();
    } else if (const std::string_view bytes(chunk_.data(), size);
               !(tls_ ? session_.Receive(tls_->Open(bytes)) : session_.Receive(bytes))) {
      Close("closed: it sent over 1 MiB of requests without waiting for a reply");
    }
  }

  // Calls sendmsg directly, because Asio sends at most 64 pieces a call, and some clients assume
  // that one read returns a whole frame.
  awaitable<void> Write(const Reply& reply) {
    std::vector<iovec> parts = {{const_cast<char*>(reply.head.data()), reply.head.size()}};
    for (const std::string_view piece : reply.batch.pieces) {
      parts.push_back({const_cast<char*>(piece.data()), piece.size()});
    }
    std::string sealed;
    if (tls_ && socket_.is_open()) {
      for (const iovec& part : parts)
        tls_->Seal({static_cast<const char*>(part.iov_base), part.iov_len});
      sealed = tls_->TakeOutput();
      parts = {{sealed.data(), sealed.size()}};
    }
    for (std::span<iovec> rest = parts; !rest.empty() && socket_.is_open();) {
      const msghdr message{.msg_iov = rest.data(),
                           .msg_iovlen = std::min<size_t>(rest.size(), IOV_MAX)};
      const ssize_t sent = ::sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL);
      if (sent >= 0) {
        last_write_ = Clock::now();
        rest = Advance(rest, sent);
      } else if (errno == EAGAIN || errno == EINTR) {
        error_code error;
        co_await socket_.async_wait(Socket::wait_write, Into(error));
        if (error) Close();
      } else {
        Close();
      }
    }
  }

  static std::span<iovec> Advance(std::span<iovec> parts, size_t bytes) {
    for (; !parts.empty() && parts.front().iov_len <= bytes; parts = parts.subspan(1)) {
      bytes -= parts.front().iov_len;
    }
    if (!parts.empty()) {
      parts.front() = {static_cast<char*>(parts.front().iov_base) + bytes,
                       parts.front().iov_len - bytes};
    }
    return parts;
  }

  // Returns a function that any thread may call once, to fill in `outcome` and end the wait for it.
  std::function<void(std::optional<Step>)> Completer(const std::shared_ptr<Outcome>& outcome) {
    return [outcome, weak_io = shared_.io, self = weak_from_this()](std::optional<Step> step) {
      outcome->step = std::move(step);
      outcome->ready = true;
      const std::shared_ptr<asio::io_context> io = weak_io.lock();
      if (!io) return;
      asio::post(*io, [self] {
        if (const auto connection = self.lock()) connection->pause_.cancel();
      });
    };
  }

  // Waits until the outcome is ready, the deadline has passed or the connection is closed.
  awaitable<void> Await(const Outcome& outcome, Clock::time_point deadline, bool watch_client) {
    waiting_ = true;
    for (;;) {
      if (watch_client) ReadAhead();
      if (!socket_.is_open() || outcome.ready || Clock::now() >= deadline) break;
      if (watch_client && !std::exchange(watching_, true)) {
        socket_.async_wait(Socket::wait_read, [self = shared_from_this()](const error_code&) {
          self->watching_ = false;
          self->pause_.cancel();
        });
      }
      error_code cancelled;
      pause_.expires_at(deadline);
      co_await pause_.async_wait(Into(cancelled));
    }
    waiting_ = false;
  }

  // The wait ignores a disconnect, so that the connection limit also bounds the workers' queue.
  awaitable<std::optional<Step>> AwaitChange(const SubscriptionChange& change) {
    const auto outcome = std::make_shared<Outcome>();
    try {
      shared_.workers.Post(
          change.consumer.destination,
          [&service = shared_.service, change, peer = Peer(peer_), complete = Completer(outcome)] {
            complete(ApplyChange(service, change, peer));
          });
    } catch (const Error& error) {
      co_return RefuseChange(change, error.what());
    }
    co_await Await(*outcome, kNever, false);
    if (!socket_.is_open()) co_return std::nullopt;
    if (change.subscription && change.subscription->exact && outcome->step &&
        outcome->step->problem.empty())
      Claim(change.consumer);
    co_return std::move(outcome->step);
  }

  // Closes the consumer's other connections, since each would get only some of its batches.
  void Claim(const ConsumerId& consumer) {
    for (Connection* other : std::set(shared_.connections)) {
      if (other != this && other->claimed_ == consumer)
        other->Close("closed: another connection has taken over its client id");
    }
    claimed_ = consumer;
  }

  // Checks the socket just before it opens a batch, so as not to open one for a client that left.
  awaitable<std::optional<Step>> AwaitBatch(const WaitingGet& get) {
    const Clock::time_point deadline = get.timeout ? Clock::now() + *get.timeout : kNever;
    for (ReadAhead(); socket_.is_open();) {
      const auto outcome = std::make_shared<Outcome>();
      const auto wake =
          std::make_shared<ConsumerService::Wake>([complete = Completer(outcome)](bool superseded) {
            complete(superseded ? std::optional(Step{.reply = BatchReply({})}) : std::nullopt);
          });
      if (std::optional<Step> step = session_.GetIfFull(get, wake)) co_return step;
      co_await Await(*outcome, deadline, true);
      if (!socket_.is_open()) break;
      if (outcome->ready && outcome->step) co_return std::move(outcome->step);
      if (Clock::now() >= deadline) co_return session_.GetNow(get);
    }
    co_return std::nullopt;
  }

  void Report(std::string_view problem) {
    if (problem.empty()) return;
    const std::string& destination = session_.request().destination;
    Warn(session_.logged_in() ? shared_.consumer_log : shared_.stranger_log,
         destination.empty() ? name_
                             : fmt::format("[{}] {}", Printable(destination.substr(0, 255)), name_),
         problem);
  }

  void Count(const Step& step, Clock::duration took) {
    Served served{session_.request(), took, 4, step.error_code, false, peer_};
    if (step.reply) {
      served.bytes = step.reply->head.size();
      for (const std::string_view piece : step.reply->batch.pieces) served.bytes += piece.size();
      served.has_entries = !step.reply->batch.pieces.empty();
    }
    shared_.service.Count(served);
  }

  Shared& shared_;
  Socket socket_;
  std::string name_;
  std::string address_;
  const std::shared_ptr<const std::string> peer_;
  std::optional<net::TlsFilter> tls_;
  Session session_;
  std::optional<ConsumerId> claimed_;  // The consumer of its exact subscription, if any.
  asio::steady_timer pause_;           // Await sleeps on it; cancel it to wake Await.
  asio::steady_timer watchdog_;
  Clock::time_point last_read_ = Clock::now();
  Clock::time_point last_write_ = last_read_;
  bool waiting_ = false;   // The client waits for us, so it is not idle.
  bool watching_ = false;  // A wait for the socket to become readable is under way.
  std::array<char, 4096> chunk_{};
};

}  // namespace

class TcpServer::Impl {
 public:
  Impl(const config::ServerSettings& settings, ConsumerService& service)
      : shared_{.settings = settings,
                .service = service,
                .io = io_,
                .tls = std::optional<net::TlsContext>(settings.client_tls)},
        listener_(*io_,
                  net::Listen(settings.bind_address, settings.port, "canal.ip and canal.port"),
                  {std::bind_front(&Impl::Admit, this), [this] { CloseAll(); },
                   [this](std::string_view why) { Warn(log_, "cannot accept a client", why); }}) {}

  uint16_t port() const { return listener_.port(); }

 private:
  void Admit(Socket socket, const Endpoint& peer) {
    if (shared_.connections.size() < shared_.settings.max_connections) {
      std::make_shared<Connection>(std::move(socket), peer, shared_)->Start();
    } else {
      Warn(log_, "client " + Describe(peer),
           fmt::format("refused: {} connections are open, which is millrace.connection.limit",
                       shared_.connections.size()));
    }
  }

  void CloseAll() {
    for (Connection* connection : std::exchange(shared_.connections, {})) connection->Close();
  }

  const std::shared_ptr<asio::io_context> io_ = std::make_shared<asio::io_context>(1);
  Shared shared_;
  LogThrottle log_;
  net::Listener listener_;
};

TcpServer::TcpServer(const config::ServerSettings& settings, ConsumerService& service)
    : impl_(std::make_unique<Impl>(settings, service)) {}

TcpServer::~TcpServer() = default;

uint16_t TcpServer::port() const { return impl_->port(); }

}  // namespace millrace::tcp
