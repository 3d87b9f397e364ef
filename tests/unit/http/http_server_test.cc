#include "server/http/http_server.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <future>
#include <semaphore>

#include "base/threads.h"
#include "tests/support/expect_error.h"
#include "tests/unit/net/self_signed.h"

namespace millrace::http {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

constexpr std::chrono::seconds kPatience{30};  // Only a failing test waits this long.
constexpr size_t kMiB = 1 << 20;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

// Client is a blocking connection to loopback. It throws if the server stays silent.
class Client {
 public:
  Client() {
    const timeval patience{.tv_sec = kPatience.count()};
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  }

  void Connect(uint16_t port) const {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(
        ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  }

  // Returns the server's certificate as PEM.
  std::string StartTls() {
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), &SSL_CTX_free);
    tls_.reset(SSL_new(context.get()), &SSL_free);
    SSL_set_fd(tls_.get(), socket_.get());
    if (SSL_connect(tls_.get()) != 1) throw std::runtime_error("the handshake failed");
    const std::shared_ptr<BIO> text(BIO_new(BIO_s_mem()), &BIO_free);
    PEM_write_bio_X509(text.get(), SSL_get0_peer_certificate(tls_.get()));
    return testing::Drain(text.get());
  }

  // Returns whether the server took all of it.
  bool Send(std::string_view bytes) const {
    const auto size = static_cast<int>(bytes.size());
    return size == (tls_ ? SSL_write(tls_.get(), bytes.data(), size)
                         : ::send(socket_.get(), bytes.data(), size, 0));
  }

  // Reads until it has `most` bytes, or the server closes.
  std::string Receive(size_t most = SIZE_MAX) const {
    std::string text;
    for (std::string chunk(65536, '\0'); text.size() < most;) {
      const auto size = static_cast<int>(std::min(chunk.size(), most - text.size()));
      errno = 0;
      const ssize_t got = tls_ ? SSL_read(tls_.get(), chunk.data(), size)
                               : ::recv(socket_.get(), chunk.data(), size, 0);
      if (got < 0 && errno == EAGAIN) throw std::runtime_error("the server stays silent");
      if (got <= 0) break;
      text.append(chunk, 0, got);
    }
    return text;
  }

  std::string Ask(std::string_view request) const {
    EXPECT_TRUE(Send(request));
    return Receive();
  }

  void StopSending() const { ::shutdown(socket_.get(), SHUT_WR); }

  // Sends a byte every millisecond, and reads nothing. Returns whether the server hung up on that.
  bool TrickleUntilClosed() const {
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    for (pollfd hangup{socket_.get()}; Send("x"); ::poll(&hangup, 1, 1)) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
    return true;
  }

 private:
  FileDescriptor socket_{::socket(AF_INET, SOCK_STREAM, 0)};
  std::shared_ptr<SSL> tls_;
};

// While a NoThreads lives, no thread can start, because each asks for an impossibly large stack.
class NoThreads {
 public:
  NoThreads() {
    ::pthread_getattr_default_np(&attributes_);
    ::pthread_attr_getstacksize(&attributes_, &usual_);
    SetStackSize(size_t{1} << 60);
  }
  ~NoThreads() {
    SetStackSize(usual_);
    ::pthread_attr_destroy(&attributes_);
  }

 private:
  void SetStackSize(size_t size) {
    ::pthread_attr_setstacksize(&attributes_, size);
    ::pthread_setattr_default_np(&attributes_);
  }

  pthread_attr_t attributes_{};
  size_t usual_ = 0;
};

std::string Get(std::string_view path) { return fmt::format("GET {} HTTP/1.1\r\n\r\n", path); }

std::string PutHeader(size_t length, std::string_view more = "") {
  return fmt::format("PUT /echo HTTP/1.1\r\nContent-Length: {}\r\n{}\r\n", length, more);
}

std::string Chunked(std::string_view chunks, std::string_view path = "/echo") {
  return fmt::format("PUT {} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{}", path, chunks);
}

auto HasStatus(int status) { return StartsWith(fmt::format("HTTP/1.1 {} ", status)); }
auto IsOk(const std::string& body) { return AllOf(HasStatus(200), EndsWith("\r\n\r\n" + body)); }

class Http : public ::testing::Test {
 protected:
  Http() { std::signal(SIGPIPE, SIG_IGN); }
  ~Http() override { release_.release(1000); }

  Response Handle(const Request& request) {
    ++calls_;
    if (request.path == "/echo") return {200, request.body};
    if (request.path == "/large") return {200, std::string(32 * kMiB, 'x')};
    if (request.path == "/throw") throw std::runtime_error("the handler failed");
    if (request.path == "/moved") return {302, "away", "text/html", {{"Location", "there"}}};
    if (request.path == "/fields") {
      return {200, fmt::format("{}|{}|{}|{}", request.method, request.accept, request.authorization,
                               request.peer)};
    }
    if (request.path == "/slow") {
      entered_.release();
      EXPECT_TRUE(release_.try_acquire_for(2 * kPatience));
    }
    return {200, "ok"};
  }

  void Start() {
    net::ListeningSocket socket = net::Listen("127.0.0.1", 0, "the test");
    port_ = socket.port;
    server_.emplace(std::move(socket), tls_, std::bind_front(&Http::Handle, this), options_);
  }

  Client Connected() {
    if (!server_) Start();
    Client client;
    client.Connect(port_);
    return client;
  }

  std::string Ask(std::string_view request) { return Connected().Ask(request); }

  // Returns a client whose handler has begun, and blocks until release_ lets it go.
  Client InSlowHandler() {
    Client client = Connected();
    client.Send(Get("/slow"));
    EXPECT_TRUE(entered_.try_acquire_for(kPatience));
    return client;
  }

  // The timeouts outlast kPatience, so that no test passes by waiting for one.
  Options options_{.methods = {"GET", "HEAD", "PUT"}, .read_timeout = 1h, .write_timeout = 1h};
  std::optional<net::TlsIdentity> tls_;
  std::atomic<int> calls_ = 0;
  std::counting_semaphore<> entered_{0};
  std::counting_semaphore<> release_{0};
  uint16_t port_ = 0;
  std::optional<HttpServer> server_;
};

TEST_F(Http, AResponseHasTheFixedHeadersAndTheHandlers) {
  EXPECT_EQ(Ask(Get("/moved")),
            "HTTP/1.1 302 Found\r\nContent-Type: text/html\r\nContent-Length: 4\r\n"
            "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nConnection: close\r\n"
            "Location: there\r\n\r\naway");
}

TEST_F(Http, TheHandlerSeesTheMethodTheFieldsAndThePathWithoutItsQuery) {
  EXPECT_THAT(
      Ask("PUT /fields?a=b HTTP/1.1\r\naccept: text/html\r\nAuthorization: Basic x\r\n\r\n"),
      IsOk("PUT|text/html|Basic x|127.0.0.1"));
}

TEST_F(Http, HeadGetsTheLengthButNoBody) {
  EXPECT_THAT(Ask("HEAD / HTTP/1.1\r\n\r\n"), AllOf(IsOk(""), HasSubstr("Content-Length: 2\r\n")));
}

TEST_F(Http, OnlyTheFirstRequestOfAConnectionIsAnswered) {
  EXPECT_THAT(Ask(PutHeader(3) + "one" + PutHeader(3) + "two"), IsOk("one"));
  EXPECT_EQ(calls_, 1);
}

TEST_F(Http, ByDefaultOtherMethodsThanGetAndHeadAreRefusedBeforeTheirBody) {
  options_.methods = Options().methods;
  EXPECT_THAT(Ask(PutHeader(5, "Expect: 100-continue\r\n")),
              AllOf(HasStatus(405), HasSubstr("\r\nAllow: GET, HEAD\r\n"),
                    EndsWith("\r\nOnly GET and HEAD are served.\n")));
  EXPECT_THAT(Ask("BREW / HTTP/1.1\r\n\r\n"), HasStatus(405));
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, ABodyOfExactlyTheLimitArrivesWhole) {
  std::string body;
  while (body.size() < kMiB) body += static_cast<char>(body.size() % 251);
  EXPECT_TRUE(Ask(PutHeader(kMiB) + body).ends_with("\r\n\r\n" + body));
  EXPECT_TRUE(Ask(Chunked("100000\r\n" + body + "\r\n0\r\n\r\n")).ends_with("\r\n\r\n" + body));
}

TEST_F(Http, ChunksAreJoined) {
  EXPECT_THAT(Ask(Chunked("3\r\none\r\n4;a=b\r\n two\r\n0\r\n\r\n")), IsOk("one two"));
}

TEST_F(Http, ATrailerDoesNotCountAsAHeader) {
  EXPECT_THAT(Ask(Chunked("0\r\nAuthorization: late\r\n\r\n", "/fields")), IsOk("PUT|||127.0.0.1"));
}

TEST_F(Http, ARequestMayArriveByteByByte) {
  for (const auto& [request, body] : {std::pair(PutHeader(2) + "ab", "ab"),
                                      {Chunked("1\r\na\r\n1\r\nb\r\n0\r\nA: b\r\n\r\n"), "ab"},
                                      {Chunked("0\r\n\r\n"), ""}}) {
    const Client client = Connected();
    for (const char byte : request) {
      client.Send({&byte, 1});
      Ask(Get("/"));  // Meanwhile the server reads that byte.
    }
    EXPECT_THAT(client.Receive(), IsOk(body));
  }
}

TEST_F(Http, AClientThatExpectsContinueIsAskedForItsBody) {
  const Client client = Connected();
  client.Send(PutHeader(4, "Expect: 100-Continue\r\n"));
  EXPECT_EQ(client.Receive(kContinue.size()), kContinue);
  EXPECT_THAT(client.Ask("body"), IsOk("body"));
}

TEST_F(Http, AnHttp10ClientIsNeverSentContinue) {
  EXPECT_THAT(Ask("PUT /echo HTTP/1.0\r\nContent-Length: 1\r\nExpect: 100-continue\r\n\r\na"),
              IsOk("a"));
}

TEST_F(Http, ABodyOverTheLimitIsRefusedBeforeItIsSent) {
  EXPECT_THAT(Ask(PutHeader(kMiB + 1)), AllOf(HasStatus(413), HasSubstr("over 1 MiB")));
  EXPECT_THAT(Ask(PutHeader(kMiB + 1, "Expect: 100-continue\r\n")), HasStatus(413));
  EXPECT_THAT(Ask(Chunked("1\r\na\r\n100000\r\n")), HasStatus(413));
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, AClientThatSendsALargeBodyAnywayStillReadsTheRefusal) {
  EXPECT_THAT(Ask(PutHeader(8 * kMiB) + std::string(8 * kMiB, 'x')), HasStatus(413));
}

TEST_F(Http, HeadersChunkExtensionsAndTrailersAreLimited) {
  const std::string filler(24'000, 'x');
  EXPECT_THAT(Ask(PutHeader(0, "A: " + filler.substr(0, 16'000) + "\r\n")), HasStatus(200));
  EXPECT_THAT(Ask(PutHeader(0, "A: " + filler + "\r\n")), HasStatus(400));
  EXPECT_THAT(Ask("GET /" + filler), HasStatus(400));
  EXPECT_THAT(Ask(Chunked("1;" + filler)), HasStatus(400));
  EXPECT_THAT(Ask(Chunked("0\r\nA: " + filler)), HasStatus(400));
}

TEST_F(Http, AMalformedRequestGets400AndReachesNoHandler) {
  for (const std::string& request : std::vector<std::string>{
           "\x01 nonsense\r\n\r\n", "GET / HTTP/2.0\r\n\r\n", PutHeader(0, "No colon\r\n"),
           "PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", PutHeader(1, "Content-Length: 2\r\n"),
           PutHeader(1, "Transfer-Encoding: chunked\r\n"), Chunked("size\r\n"),
           Chunked("1\r\ntoo long\r\n0\r\n\r\n"), Chunked("10000000000000001\r\na\r\n0\r\n\r\n")}) {
    EXPECT_THAT(Ask(request), HasStatus(400)) << request;
  }
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, ABodyThatIsCutShortReachesNoHandler) {
  for (const std::string& request : {PutHeader(5) + "half", Chunked("4\r\nhalf\r\n")}) {
    const Client client = Connected();
    client.Send(request);
    client.StopSending();
    EXPECT_EQ(client.Receive(), "");
  }
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, AHandlerThatThrowsClosesOnlyItsConnection) {
  EXPECT_EQ(Ask(Get("/throw")), "");
  EXPECT_THAT(Ask(Get("/")), IsOk("ok"));
}

TEST_F(Http, ARequestMustBeCompleteInTimeHoweverSteadilyItComes) {
  options_.read_timeout = 50ms;
  EXPECT_EQ(Connected().Receive(), "");
  const Client client = Connected();
  client.Send(PutHeader(kMiB));
  EXPECT_TRUE(client.TrickleUntilClosed());
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, AClientThatDoesNotTakeItsResponseIsDisconnected) {
  options_.write_timeout = 50ms;
  const Client client = Connected();
  client.Send(Get("/large"));
  EXPECT_TRUE(client.TrickleUntilClosed());
}

TEST_F(Http, ASlowReaderHoldsUpNoOtherAndGetsAll) {
  const Client slow = Connected();
  slow.Send(Get("/large"));
  ASSERT_EQ(slow.Receive(4), "HTTP");
  EXPECT_THAT(Ask(Get("/")), IsOk("ok"));
  EXPECT_GT(slow.Receive().size(), 32 * kMiB);
}

TEST_F(Http, TheOldestSilentClientMakesRoomButARunningHandlerKeepsItsConnection) {
  const Client slow = InSlowHandler();
  std::vector<Client> silent(128);
  for (const Client& client : silent) client.Connect(port_);
  EXPECT_THAT(Ask(Get("/")), IsOk("ok"));
  EXPECT_EQ(silent[0].Receive(), "");
  EXPECT_THAT(silent[1].Ask(Get("/")), IsOk("ok"));
  release_.release();
  EXPECT_THAT(slow.Receive(), IsOk("ok"));
}

TEST_F(Http, SlowHandlersHoldUpNoOtherRequestUntilTheyTakeAllConnections) {
  std::vector<Client> slow;
  while (slow.size() < 255) slow.push_back(InSlowHandler());
  const Client silent = Connected();
  EXPECT_THAT(Ask(Get("/healthz")), IsOk("ok"));
  slow.push_back(InSlowHandler());
  EXPECT_EQ(Connected().Receive(), "");
  release_.release(256);
  for (const Client& client : slow) EXPECT_THAT(client.Receive(), IsOk("ok"));
}

TEST_F(Http, AHandlerMayOutlastTheReadTimeout) {
  options_.read_timeout = 1s;
  const Client slow = InSlowHandler();
  EXPECT_EQ(Connected().Receive(), "");  // This later client's time is over.
  release_.release();
  EXPECT_THAT(slow.Receive(), IsOk("ok"));
}

TEST_F(Http, RequestsAreAnsweredWhileNoThreadCanStart) {
  const Client silent = Connected();
  {
    const NoThreads no_threads;
    ASSERT_THAT([] { StartThread([] {}); },
                testing::Fails(ErrorKind::kUnavailable, "cannot start a thread"));
    EXPECT_EQ(Ask(Get("/throw")), "");
    EXPECT_THAT(Ask(PutHeader(2) + "ab"), IsOk("ab"));
  }
  const Client slow = InSlowHandler();
  EXPECT_THAT(Ask(Get("/")), IsOk("ok"));
}

TEST_F(Http, TheServerOutlastsALackOfDescriptors) {
  const Client established = Connected();
  const Client late;
  const Client answered = Connected();
  EXPECT_THAT(answered.Ask(Get("/")), IsOk("ok"));  // So the earlier client has been accepted.
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  late.Connect(port_);
  const std::string response = established.Ask(Get("/"));
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_THAT(response, IsOk("ok"));
  EXPECT_THAT(late.Ask(Get("/")), IsOk("ok"));
}

TEST_F(Http, TlsCarriesContinueAndALargeBody) {
  tls_ = testing::SelfSigned();
  const std::string body(100'000, 'x');
  Client client = Connected();
  client.StartTls();
  client.Send(PutHeader(body.size(), "Expect: 100-continue\r\n"));
  EXPECT_EQ(client.Receive(kContinue.size()), kContinue);
  EXPECT_THAT(client.Ask(body), IsOk(body));
}

TEST_F(Http, ATlsPortDoesNotAnswerPlaintext) {
  tls_ = testing::SelfSigned();
  EXPECT_EQ(Ask(Get("/")), "");
  EXPECT_EQ(calls_, 0);
}

TEST_F(Http, ARenewedIdentityServesTheNextConnection) {
  const std::array identities = {testing::SelfSigned(), testing::SelfSigned()};
  std::atomic<size_t> current = 0;
  tls_.emplace("server.pem", [&] { return identities.at(current); });
  Client earlier = Connected();
  EXPECT_EQ(earlier.StartTls(), identities[0].certificates);
  current = 1;
  EXPECT_EQ(Connected().StartTls(), identities[1].certificates);
  EXPECT_THAT(earlier.Ask(Get("/")), IsOk("ok"));
}

TEST_F(Http, AnUnusableIdentityIsAnError) {
  tls_ = net::KeyAndCertificates{testing::SelfSigned().certificates, "no key"};
  EXPECT_THAT([&] { Start(); }, testing::Fails(ErrorKind::kInvalid, "the server's key"));
}

TEST_F(Http, StoppingWaitsForNoClientAndFreesThePort) {
  const Client silent = Connected();
  const Client sending = Connected();
  sending.Send(PutHeader(5) + "half");
  const Client reading = Connected();
  reading.Send(Get("/large"));
  ASSERT_EQ(reading.Receive(4), "HTTP");
  server_.reset();
  EXPECT_EQ(silent.Receive(), "");
  EXPECT_EQ(sending.Receive(), "");
  EXPECT_LT(reading.Receive().size(), 32 * kMiB);
  EXPECT_NO_THROW(net::Listen("127.0.0.1", port_, "the test"));
}

TEST_F(Http, StoppingClosesAtOnceAndThenWaitsForARunningHandler) {
  const Client slow = InSlowHandler();
  const auto stopping = RunAsync([&] { server_.reset(); });
  EXPECT_EQ(slow.Receive(), "");
  EXPECT_EQ(stopping.wait_for(0s), std::future_status::timeout);
  release_.release();
  EXPECT_EQ(stopping.wait_for(kPatience), std::future_status::ready);
}

TEST(MetricsResponse, WritesAWholeBoundWithADecimalPoint) {
  prometheus::ClientMetric metric{.label = {{"destination", "a"}}};
  metric.histogram.bucket = {{1, 2.5}, {2, 10}};
  EXPECT_THAT(MetricsResponse({{"took", "", prometheus::MetricType::Histogram, {metric}}}).body,
              AllOf(HasSubstr(R"(le="2.5")"), HasSubstr(R"(le="10.0")")));
}

}  // namespace
}  // namespace millrace::http
