#include "server/tcp/session.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "base/files.h"
#include "server/tcp/log_throttle.h"
#include "tests/unit/tcp/script.h"

namespace millrace::tcp {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;
using wire::Packet;

// For the password "canal" and the seed 0102030405060708.
constexpr const char* kToken = "7de44690d8e53782cb61804a2455c284a3bbfb06";

std::string Flatten(const Reply& reply) {
  std::string bytes = reply.head;
  for (const std::string_view piece : reply.batch.pieces) bytes += piece;
  return bytes;
}

class Protocol : public ::testing::Test {
 protected:
  Protocol() {
    service_.on_call = [this](const std::string& call) {
      calls_.push_back(call);
      if (call.find("nosuch") != std::string::npos) Fail(ErrorKind::kInvalid, "should start first");
      if (call.ends_with(" 999")) Fail(ErrorKind::kInvalid, "batchId:999 is not exist");
    };
    Connect();
  }

  void RequirePassword() {
    settings_.user = "canal";
    settings_.password_hash = Unhex("e3619321c1a937c46a0d8bd1dac39f93b27d4458");
  }

  void Connect(const std::string& seed = Unhex("0102030405060708")) {
    session_.emplace(settings_, service_, seed, Clock::time_point());
    closed_ = false;
  }

  // Returns the replies. A get that would wait runs out of time at once.
  std::string Send(std::string_view bytes) {
    std::string replies;
    EXPECT_TRUE(closed_ || session_->Receive(bytes));
    for (std::optional<Step> step; !closed_ && (step = session_->Next());) {
      if (step->change) step = ApplyChange(service_, *step->change, {});
      if (step->get) step = session_->GetNow(*step->get);
      if (step->reply) replies += Flatten(*step->reply);
      closed_ = step->close;
    }
    return replies;
  }

  config::ServerSettings settings_;
  ScriptedService service_;
  std::vector<std::string> calls_;
  std::optional<Session> session_;
  bool closed_ = false;
};

TEST_F(Protocol, AnswersTheJavaClientAsCanalDid) {
  struct Line {
    std::string_view sender, type;
    std::string frame;
  };
  const std::string transcript = ReadFile(MILLRACE_TEST_DATA "/canal-golden/tcp-transcript.txt");
  std::vector<Line> lines;
  std::deque<Batch> batches;
  for (const std::string_view text : SplitList(transcript, '\n')) {
    const std::vector<std::string_view> words = SplitList(text, ' ');
    if (text.starts_with('#') || words[2] == "CLOSE") continue;
    const Line& line = lines.emplace_back(Line{words[1], words[2], Unhex(words[3])});
    if (line.type == "MESSAGES") batches.push_back(ToBatch(BodyOf<wire::Messages>(line.frame)));
  }
  service_.on_get = [&] {
    Batch batch = batches.at(0);
    batches.pop_front();
    return batch;
  };
  RequirePassword();

  std::string replies;
  for (const Line& line : lines) {
    if (line.type == "HANDSHAKE") {
      EXPECT_EQ(replies, "");
      Connect(BodyOf<wire::Handshake>(line.frame).seeds());
      replies = Flatten(session_->Handshake());
    }
    if (line.sender == "C") {
      replies += Send(line.frame);
      continue;
    }
    std::string expected = line.frame;
    for (const char* phrase : {"should start first", "batchId:999 is not exist"}) {
      if (expected.find(phrase) == std::string::npos) continue;
      auto ack = BodyOf<wire::Ack>(expected);
      ack.set_error_message(phrase);
      expected = WithLength(Unhex("1001") + Frame(Packet::ACK, ack).substr(4));
    }
    ASSERT_EQ(ToHex(replies.substr(0, expected.size())), ToHex(expected));
    replies.erase(0, expected.size());
  }
  EXPECT_EQ(replies, "");
  const std::string get = "get example/1001 100";
  const std::string rollback = "rollback example/1001 0";
  EXPECT_EQ(calls_, (std::vector<std::string>{rollback, R"(subscribe example/1001 wire\..*)", get,
                                              "rollback example/1001 1", get, "ack example/1001 2",
                                              get, get, rollback, "ack example/1001 999", get,
                                              "rollback nosuch/1001 0", "subscribe nosuch/1001 ",
                                              rollback, "unsubscribe example/1001 "}));
}

TEST_F(Protocol, ALoginMayBeTriedAgainAFewTimes) {
  RequirePassword();
  EXPECT_EQ(ErrorIn(Send(LoginFrame("other", kToken))), "400 auth failed for user:other");
  EXPECT_EQ(ErrorIn(Send(LoginFrame("canal", ""))), "400 auth failed for user:canal");
  EXPECT_EQ(ErrorIn(Send(LoginFrame("\xff\n", kToken))), "400 auth failed for user:??");
  EXPECT_EQ(Send(LoginFrame("canal", "7DE44690D8E53782CB61804A2455C284A3BBFB06")), Success());
  EXPECT_THAT(ErrorIn(Send(LoginFrame("canal", kToken))), StartsWith("400 packet type"));

  Connect();
  for (int attempt = 0; attempt < Session::kMaxLoginAttempts; ++attempt) {
    EXPECT_FALSE(closed_);
    Send(LoginFrame("canal", std::string(40, '0')));
  }
  EXPECT_TRUE(closed_);
}

TEST_F(Protocol, AnUnscrambledPasswordWorksOnlyWhereNoneIsSet) {
  EXPECT_EQ(Send(LoginFrame("canal", "canal")), Success());
  RequirePassword();
  Connect();
  EXPECT_THAT(ErrorIn(Send(LoginFrame("canal", "canal"))), StartsWith("400 auth failed for user"));
  EXPECT_TRUE(closed_);
}

TEST_F(Protocol, ALoginMayAlsoSubscribe) {
  auto login = For<wire::ClientAuth>();
  login.set_filter("a");
  EXPECT_EQ(Send(Frame(Packet::UNSPECIFIED, login)), Success());
  EXPECT_THAT(calls_, ElementsAre("subscribe example/1001 a"));
  for (const auto& failing :
       {For<wire::ClientAuth>("nosuch"), For<wire::ClientAuth>("example", "x")}) {
    Connect();
    EXPECT_THAT(ErrorIn(Send(Frame(Packet::CLIENTAUTHENTICATION, failing))), StartsWith("400"));
    EXPECT_TRUE(closed_);
  }
}

TEST_F(Protocol, OnlyACopyLearnsTheFilter) {
  Send(LoginFrame());
  auto subscription = For<wire::Subscription>();
  subscription.set_filter("a");
  subscription.set_exact(true);
  const auto filter = [&] {
    return BodyOf<wire::Ack>(Send(Frame(Packet::SUBSCRIPTION, subscription))).filter();
  };
  EXPECT_THAT(filter(), IsEmpty());
  subscription.set_copy(true);
  EXPECT_THAT(filter(), ElementsAre("white", "black", "a"));
}

TEST_F(Protocol, AReceiptIsBounded) {
  Send(LoginFrame());
  auto ack = For<wire::BatchReference>();
  ack.set_batch_id(7);
  ack.set_receipt(std::string(8193, 'r'));
  EXPECT_EQ(ErrorIn(Send(Frame(Packet::CLIENTACK, ack))), "400 a receipt has over 8192 bytes");
  ack.set_receipt("r");
  Send(Frame(Packet::CLIENTACK, ack));
  EXPECT_THAT(calls_, ElementsAre("ack example/1001 7r"));
}

TEST_F(Protocol, AGetMayAskForTables) {
  Send(LoginFrame());
  auto get = For<wire::Get>();
  get.set_timeout(-1);
  get.set_refill_id("r");
  for (const char* name : {"d", "a", "d", "b", "unpaired"}) get.add_refill_names(name);
  Send(Frame(Packet::GET, get));
  EXPECT_THAT(calls_, ElementsAre("refill example/1001 r d.a", "refill example/1001 r d.b",
                                  StartsWith("get")));
}

TEST_F(Protocol, ErrorsHaveCanalsCodesAndLeaveTheConnectionOpen) {
  Send(LoginFrame());
  for (const auto type : {Packet::SUBSCRIPTION, Packet::UNSUBSCRIPTION, Packet::GET,
                          Packet::CLIENTACK, Packet::CLIENTROLLBACK}) {
    EXPECT_EQ(ErrorIn(Send(Frame(type, For<wire::Get>("")))),
              "401 destination or clientId is null");
    EXPECT_THAT(ErrorIn(Send(Frame(type, For<wire::Get>("a", "")))), StartsWith("401"));
    EXPECT_THAT(ErrorIn(Send(Frame(type, For<wire::Get>("a", "32768")))), StartsWith("400"));
  }
  EXPECT_EQ(ErrorIn(Send(AckFrame(0))), "402 batchId should assign value");
  EXPECT_EQ(Send(AckFrame(-1)), "");
  EXPECT_THAT(ErrorIn(Send(Frame(Packet::HEARTBEAT, wire::Ack()))), StartsWith("400"));
  EXPECT_THAT(ErrorIn(Send(WithLength(Unhex("1863")))), StartsWith("400"));
  EXPECT_FALSE(closed_);
  EXPECT_THAT(calls_, IsEmpty());
}

TEST_F(Protocol, TimeoutsHaveCanalsUnits) {
  Send(LoginFrame());
  const auto wait = [&](int64_t timeout, int32_t unit) {
    EXPECT_TRUE(session_->Receive(GetFrame(timeout, unit)));
    return session_->Next().value().get.value().timeout;
  };
  const std::vector<std::chrono::nanoseconds> units = {3ms, 3ns, 3us, 3ms, 3s, 3min, 3h, 72h, 3ms};
  for (int32_t unit = -1; unit <= 7; ++unit) EXPECT_EQ(wait(3, unit), units[unit + 1]) << unit;
  for (const int64_t endless : {int64_t{0}, int64_t{-2}, INT64_MIN, INT64_MAX}) {
    EXPECT_EQ(wait(endless, 6), std::nullopt);
  }
  EXPECT_THAT(calls_, IsEmpty());
  EXPECT_TRUE(session_->Receive(GetFrame(-1, -1)));
  EXPECT_EQ(session_->Next().value().reply.value().head, EmptyBatch());
}

TEST_F(Protocol, TheDeadlineIsTheLoginsAndThenTheClients) {
  const auto deadline = [&](Clock::duration read, Clock::duration written) {
    return session_->Deadline(Clock::time_point(read), Clock::time_point(written))
        .time_since_epoch();
  };
  EXPECT_EQ(deadline(9s, 9s), 10s);
  Send(LoginFrame("", "", 30'000, 60'000));
  EXPECT_EQ(deadline(1s, 5s), 35s);
  EXPECT_EQ(deadline(50s, 5s), 65s);
  Connect();
  Send(LoginFrame("", "", -1, 0));
  EXPECT_EQ(deadline(0s, 0s), 1h);
}

TEST_F(Protocol, BadFramesCloseTheConnection) {
  for (const char* hex : {"ffffffff", "00100001", "47455420", "00000001ff", "0000000518062a01ff"}) {
    Connect();
    Send(LoginFrame());
    EXPECT_EQ(Send(Unhex(hex)), "");
    EXPECT_TRUE(closed_) << hex;
  }
  Connect();
  Send(Unhex("00010001"));
  EXPECT_TRUE(closed_) << "the limit is lower before the login";
}

TEST_F(Protocol, HowTheBytesAreCutDoesNotMatter) {
  const std::string requests =
      LoginFrame() + SubscribeFrame() + GetFrame(-1) + AckFrame(7) + AckFrame(999) + GetFrame(5);
  const std::string replies = Send(requests);
  const std::vector<std::string> calls = calls_;
  ASSERT_EQ(calls.size(), 5U);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Connect();
    calls_.clear();
    std::string received;
    for (size_t at = 0, size = 0; at < requests.size(); at += size) {
      size = 1 + random() % 40;
      received += Send(requests.substr(at, size));
    }
    ASSERT_EQ(received, replies);
    ASSERT_EQ(calls_, calls);
  }
}

TEST_F(Protocol, NothingIsServedBeforeTheLogin) {
  RequirePassword();
  const std::vector<std::string> frames = {
      LoginFrame("canal", std::string(40, 'a')), SubscribeFrame(), GetFrame(-1), AckFrame(1),
      Frame(Packet::CLIENTAUTHENTICATION, For<wire::ClientAuth>())};
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes;
    for (int i = 0; i < 3; ++i) bytes += frames[random() % frames.size()];
    for (size_t i = random() % 3; i > 0; --i)
      bytes[random() % bytes.size()] = static_cast<char>(random());
    Connect();
    Send(bytes);
    ASSERT_FALSE(session_->logged_in()) << ToHex(bytes);
  }
  EXPECT_THAT(calls_, IsEmpty());
}

TEST(BatchReply, EqualsProtobufsBytesAtEverySizeOfLength) {
  for (const size_t edge : {128, 16384, 2097152}) {
    for (size_t size = edge - 16; size <= edge; ++size) {
      wire::Messages messages;
      messages.set_batch_id(int64_t{1} << 40);
      messages.add_messages(std::string(size, 'x'));
      const Batch batch = ToBatch(messages);
      const Reply reply = BatchReply(batch);
      ASSERT_TRUE(Flatten(reply) == Frame(Packet::MESSAGES, messages)) << size;
      ASSERT_TRUE(reply.batch.pieces.at(0).data() == batch.pieces[0].data());
    }
  }
}

TEST_F(Protocol, ABatchOverAFramesSizeIsAnError) {
  const std::string piece(1 << 20, 'x');
  service_.on_get = [&] {
    return Batch{.id = 1, .pieces = std::vector<std::string_view>(2048, piece)};
  };
  Send(LoginFrame());
  EXPECT_THAT(ErrorIn(Send(GetFrame(-1))), StartsWith("400 batch 1 has 2147483648 bytes"));
}

TEST(LogThrottle, CountsWhatItHoldsBack) {
  LogThrottle throttle;
  const Clock::time_point start(1h);
  for (size_t i = 0; i < LogThrottle::kLinesPerWindow; ++i) EXPECT_EQ(throttle.Admit(start), 0U);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(throttle.Admit(start + 59s), std::nullopt);
  EXPECT_EQ(throttle.Admit(start + 60s), 3U);
  EXPECT_EQ(throttle.Admit(start + 60s), 0U);
}

}  // namespace
}  // namespace millrace::tcp
