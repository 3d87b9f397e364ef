#include "server/mysql/packet_channel.h"

#include "server/mysql/server_error.h"
#include "tests/support/expect_error.h"
#include "tests/support/fake_mysql.h"

namespace millrace::mysql {
namespace {

using testing::Fails;

class PacketChannelTest : public ::testing::Test {
 protected:
  static constexpr size_t kFullPacket = 0xffffff;

  PacketChannelTest() {
    port_.Listen();
    channel_.emplace("127.0.0.1", port_.settings().port, stop_.get_token());
    peer_ = port_.Accept();
  }

  void PeerSends(std::string_view bytes) { WriteAll(peer_, bytes, "the peer"); }

  LoopbackPort port_;
  std::stop_source stop_;
  std::optional<PacketChannel> channel_;
  FileDescriptor peer_;
};

TEST_F(PacketChannelTest, APacketCountsAsBufferedOnlyWhenAllOfItHasCome) {
  PeerSends(Framed(0, "one") + Framed(1, "two") + Framed(2, "three").substr(0, 6));
  EXPECT_EQ(channel_->Read(), "one");
  EXPECT_TRUE(channel_->HasBufferedPacket());
  EXPECT_EQ(channel_->Read(), "two");
  EXPECT_FALSE(channel_->HasBufferedPacket());
  PeerSends("ree");
  EXPECT_EQ(channel_->Read(), "three");
}

TEST_F(PacketChannelTest, JoinsTheMessageThatSpansSeveralPackets) {
  const std::string full(kFullPacket, 'x');
  const std::jthread peer(
      [&] { PeerSends(Framed(0, full) + Framed(1, "end") + Framed(2, "next")); });
  EXPECT_TRUE(channel_->Read() == full + "end");
  EXPECT_EQ(channel_->Read(), "next");
}

TEST_F(PacketChannelTest, ACommandThatFillsAPacketIsEndedByAnEmptyOne) {
  const std::string full(kFullPacket, 'x');
  const std::string expected = Framed(0, full) + Framed(1, "");
  std::string received(expected.size(), '\0');
  std::jthread peer([&] { ReadUpTo(peer_, received.data(), received.size(), "the peer"); });
  channel_->SendCommand(full);
  channel_.reset();
  peer.join();
  EXPECT_TRUE(received == expected);
}

TEST_F(PacketChannelTest, AnErrorPacketThrowsItsCodeAndText) {
  PeerSends(Framed(0, ErrorPacket(1146, "no such table")));
  EXPECT_THAT([&] { channel_->Read(); },
              ::testing::ThrowsMessage<ServerError>("MySQL error 1146: no such table"));
}

TEST_F(PacketChannelTest, RefusesAPacketOutOfOrder) {
  PeerSends(Framed(1, "late"));
  EXPECT_THAT([&] { channel_->Read(); }, Fails(ErrorKind::kUnavailable, "out of order"));
}

TEST_F(PacketChannelTest, RefusesAnEmptyMessage) {
  PeerSends(Framed(0, ""));
  EXPECT_THAT([&] { channel_->Read(); }, Fails(ErrorKind::kUnavailable, "empty packet"));
}

TEST_F(PacketChannelTest, ShortWaitsAddUpToTheTimeout) {
  channel_->set_timeout(std::chrono::milliseconds(20));
  const auto wait = [&] {
    for (int i = 0; i < 100; ++i) channel_->WaitForBytes(std::chrono::milliseconds(5), {});
  };
  EXPECT_THAT(wait, Fails(Cause::kSourceUnreachable, "silent for 20 ms"));
}

TEST_F(PacketChannelTest, AStopEndsARead) {
  stop_.request_stop();
  EXPECT_THAT([&] { channel_->Read(); }, Fails(ErrorKind::kCancelled, ""));
}

}  // namespace
}  // namespace millrace::mysql
