#include "server/tcp/tcp_server.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "base/files.h"
#include "tests/support/expect_error.h"
#include "tests/unit/tcp/script.h"

namespace millrace::tcp {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::StartsWith;
using Wake = ConsumerService::Wake;

constexpr int kPatienceSeconds = 30;

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(kPatienceSeconds);
  for (; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(1ms)) {
    if (condition()) return true;
  }
  return false;
}

class Client {
 public:
  Client() {
    const timeval patience{.tv_sec = kPatienceSeconds};
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
  }

  void Connect(uint16_t port) const {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(
        ::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  }
  void Send(std::string_view bytes) const {
    ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  // A whole frame, or "closed".
  std::string Receive() const {
    std::string frame;
    if (!ReadMore(frame, 4) || !ReadMore(frame, std::stoul(ToHex(frame), nullptr, 16)))
      return "closed";
    return frame;
  }
  std::string Ask(std::string_view request) const {
    Send(request);
    return Receive();
  }
  void Leave() { socket_ = FileDescriptor(); }

 private:
  bool ReadMore(std::string& bytes, size_t count) const {
    for (bytes.resize(bytes.size() + count); count > 0;) {
      const ssize_t got = ::recv(socket_.get(), &bytes[bytes.size() - count], count, 0);
      if (got < 0 && errno == EAGAIN) throw std::runtime_error("the server stays silent");
      if (got <= 0) return false;
      count -= got;
    }
    return true;
  }

  FileDescriptor socket_{::socket(AF_INET, SOCK_STREAM, 0)};
};

wire::Messages Entries(int count, size_t size) {
  wire::Messages messages;
  messages.set_batch_id(7);
  for (int i = 0; i < count; ++i) messages.add_messages(std::string(size, static_cast<char>(i)));
  return messages;
}

class Sockets : public ::testing::Test {
 protected:
  Sockets() {
    service_.on_call = [this](const std::string& call) {
      {
        const std::lock_guard lock(mutex_);
        calls_.push_back(call);
      }
      if (call.starts_with("subscribe slow"))
        released_.wait_for(std::chrono::seconds(kPatienceSeconds));
    };
    service_.on_get_full = [this](const std::weak_ptr<Wake>& wake) {
      const std::lock_guard lock(mutex_);
      if (stopped_) Fail(ErrorKind::kRefused, "the binlog was purged");
      wakes_.push_back(wake);
      return full_batch_;
    };
  }

  Client Connected() {
    if (!server_) server_.emplace(settings_, service_);
    Client client;
    client.Connect(server_->port());
    return client;
  }
  Client LoggedIn(int32_t idle_ms = 0) {
    Client client = Connected();
    EXPECT_THAT(client.Receive(), StartsWith(Unhex("00000010100118012a0a1208")));
    EXPECT_EQ(client.Ask(LoginFrame("", "", idle_ms, idle_ms)), Success());
    return client;
  }
  std::vector<std::string> Calls() {
    const std::lock_guard lock(mutex_);
    return calls_;
  }
  // The wake of the get that waits as the `number`th.
  std::weak_ptr<Wake> AwaitWake(size_t number) {
    EXPECT_TRUE(Eventually([&] {
      const std::lock_guard lock(mutex_);
      return wakes_.size() >= number;
    }));
    const std::lock_guard lock(mutex_);
    return wakes_.at(number - 1);
  }
  void Fill(const wire::Messages& messages) {
    const std::lock_guard lock(mutex_);
    full_batch_ = ToBatch(messages);
  }

  config::ServerSettings settings_{.bind_address = "127.0.0.1", .port = 0, .login_timeout = 60s};
  ScriptedService service_;
  std::mutex mutex_;
  std::vector<std::string> calls_;
  std::vector<std::weak_ptr<Wake>> wakes_;
  std::optional<Batch> full_batch_;
  std::atomic<bool> stopped_ = false;
  std::promise<void> release_;
  std::shared_future<void> released_ = release_.get_future();
  std::optional<TcpServer> server_;
};

TEST_F(Sockets, ALargeBatchOfManyPiecesArrivesWhole) {
  const wire::Messages messages = Entries(3000, 8000);
  Fill(messages);
  const Client client = LoggedIn();
  EXPECT_TRUE(client.Ask(GetFrame(0)) == Frame(wire::Packet::MESSAGES, messages));
  EXPECT_EQ(client.Ask(AckFrame(7) + GetFrame(-1)), EmptyBatch());
}

TEST_F(Sockets, AGetTakesWhatThereIsWhenItsTimeEnds) {
  EXPECT_EQ(LoggedIn().Ask(GetFrame(20)), EmptyBatch());
  EXPECT_THAT(Calls(), ElementsAre("get-full example/1001 10", "get example/1001 10"));
}

TEST_F(Sockets, AWokenGetAsksAgainAndLaterRequestsKeepTheirOrder) {
  const Client client = LoggedIn();
  client.Send(GetFrame(0));
  (*AwaitWake(1).lock())(false);
  const std::weak_ptr<Wake> wake = AwaitWake(2);
  client.Send(SubscribeFrame());
  Fill(Entries(1, 1));
  (*wake.lock())(false);
  EXPECT_EQ(client.Receive(), Frame(wire::Packet::MESSAGES, Entries(1, 1)));
  EXPECT_EQ(client.Receive(), Success());
}

TEST_F(Sockets, ASupersededGetIsAnsweredAsEmpty) {
  const Client client = LoggedIn();
  client.Send(GetFrame(0));
  const std::weak_ptr<Wake> wake = AwaitWake(1);
  Fill(Entries(1, 1));
  (*wake.lock())(true);
  EXPECT_EQ(client.Receive(), EmptyBatch());
  EXPECT_EQ(Calls().size(), 1U);
}

TEST_F(Sockets, AWaitingGetLearnsThatItsStreamStopped) {
  const Client client = LoggedIn();
  client.Send(GetFrame(0));
  const std::weak_ptr<Wake> wake = AwaitWake(1);
  stopped_ = true;
  (*wake.lock())(false);
  EXPECT_EQ(ErrorIn(client.Receive()), "400 the binlog was purged");
}

TEST_F(Sockets, AGetWhoseClientLeftOpensNoBatch) {
  Client client = LoggedIn();
  client.Send(GetFrame(0));
  const std::weak_ptr<Wake> wake = AwaitWake(1);
  client.Send(AckFrame(1));
  client.Leave();
  EXPECT_TRUE(Eventually([&] { return wake.expired(); }));
  EXPECT_THAT(Calls(), ElementsAre("get-full example/1001 10"));
}

TEST_F(Sockets, AnAckJustBeforeLeavingCounts) {
  LoggedIn().Send(AckFrame(3));
  EXPECT_TRUE(
      Eventually([&] { return Calls() == std::vector<std::string>{"ack example/1001 3"}; }));
}

TEST_F(Sockets, IdleTimeEndsAConnectionButNotAWaitingGet) {
  const Client client = Connected();
  client.Receive();
  EXPECT_EQ(client.Ask(LoginFrame("", "", 200, 200) + GetFrame(700)), Success());
  EXPECT_EQ(client.Receive(), EmptyBatch());
  EXPECT_EQ(client.Receive(), "closed");
}

TEST_F(Sockets, AClientThatStopsReadingLetsGoOfItsBatch) {
  std::promise<std::weak_ptr<const void>> made;
  service_.on_get = [&] {
    Batch batch = ToBatch(Entries(64, 1 << 20));
    made.set_value(batch.owners.front());
    return batch;
  };
  const Client client = Connected();
  client.Send(LoginFrame("", "", 200, 200) + GetFrame(-1));
  const std::weak_ptr<const void> owner = made.get_future().get();
  EXPECT_TRUE(Eventually([&] { return owner.expired(); }));
}

TEST_F(Sockets, ALoginMustComeInTime) {
  settings_.login_timeout = 50ms;
  const Client client = Connected();
  client.Receive();
  EXPECT_EQ(client.Ask(LoginFrame().substr(0, 6)), "closed");
}

TEST_F(Sockets, ConnectionsAreLimited) {
  settings_.max_connections = 2;
  Client first = LoggedIn();
  const Client second = LoggedIn();
  EXPECT_EQ(Connected().Receive(), "closed");
  EXPECT_EQ(second.Ask(GetFrame(-1)), EmptyBatch());
  first.Leave();
  EXPECT_TRUE(Eventually([&] { return Connected().Receive() != "closed"; }));
}

TEST_F(Sockets, BadInputClosesOnlyItsOwnConnection) {
  const Client good = LoggedIn();
  EXPECT_EQ(LoggedIn().Ask(Unhex("7fffffff")), "closed");
  EXPECT_EQ(LoggedIn().Ask(WithLength("\xff")), "closed");
  EXPECT_EQ(LoggedIn().Ask(GetFrame(0) + std::string(2 << 20, '\0')), "closed");
  LoggedIn().Send(GetFrame(-1).substr(0, 9));
  EXPECT_EQ(good.Ask(GetFrame(-1)), EmptyBatch());
}

TEST_F(Sockets, ASlowDestinationHoldsUpNoOther) {
  std::vector<Client> slow;
  for (int i = 0; i < 40; ++i) slow.emplace_back(LoggedIn()).Send(SubscribeFrame("slow"));
  ASSERT_TRUE(Eventually([&] { return !Calls().empty(); }));
  EXPECT_EQ(LoggedIn().Ask(SubscribeFrame("quick")), Success());
  EXPECT_THAT(Calls(), ElementsAre("subscribe slow/1001 ", "subscribe quick/1001 "));
  release_.set_value();
  for (const Client& client : slow) EXPECT_EQ(client.Receive(), Success());
}

TEST_F(Sockets, StoppingClosesAllAndWaitsForASubscribe) {
  const Client getting = LoggedIn();
  const Client subscribing = LoggedIn();
  getting.Send(GetFrame(0));
  const std::shared_ptr<Wake> wake = AwaitWake(1).lock();
  subscribing.Send(SubscribeFrame("slow"));
  ASSERT_TRUE(Eventually([&] { return Calls().size() == 2; }));
  const auto stopping = std::async(std::launch::async, [&] { server_.reset(); });
  EXPECT_EQ(getting.Receive(), "closed");
  EXPECT_EQ(subscribing.Receive(), "closed");
  EXPECT_EQ(stopping.wait_for(0s), std::future_status::timeout);
  release_.set_value();
  stopping.wait();
  (*wake)(false);
  EXPECT_EQ(Calls().size(), 2U);
}

TEST_F(Sockets, TheListenerOutlastsALackOfDescriptors) {
  const Client established = LoggedIn();
  const Client late;
  // UBSan needs a descriptor to check a type for the first time.
  EXPECT_EQ(established.Ask(GetFrame(1)), EmptyBatch());
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &none), 0);
  late.Connect(server_->port());
  const std::string reply = established.Ask(GetFrame(1));
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_EQ(reply, EmptyBatch());
  EXPECT_NE(late.Receive(), "closed");
}

TEST_F(Sockets, APortInUseIsAnError) {
  const Client client = LoggedIn();
  settings_.port = server_->port();
  EXPECT_THAT([&] { TcpServer(settings_, service_); },
              testing::Fails(ErrorKind::kUnavailable, "cannot listen on 127.0.0.1 port"));
}

}  // namespace
}  // namespace millrace::tcp
