#include "server/mysql/connection_pool.h"
#include "server/mysql/row_session.h"
#include "tests/support/expect_error.h"
#include "tests/support/fake_mysql.h"

namespace millrace::mysql {
namespace {

using ::testing::ElementsAre;
using testing::Fails;

// Both clients keep the promises of tsdb::SqlSession.
template <typename Client>
class EachClient : public ::testing::Test {
 protected:
  static constexpr SessionOptions kOptions{.sql_mode = "ANSI", .read_only = true};

  std::unique_ptr<tsdb::SqlSession> Open() {
    if constexpr (std::is_same_v<Client, RowSession>) {
      return std::make_unique<RowSession>(server_.settings(), stop_.get_token(), kOptions);
    } else {
      return SqlConnection::Open(server_.settings(), kOptions, stop_.get_token());
    }
  }

  FakeServer server_;
  std::stop_source stop_;
};

using Clients = ::testing::Types<RowSession, SqlConnection>;
TYPED_TEST_SUITE(EachClient, Clients);

TYPED_TEST(EachClient, StartsWithTheOneSetUp) {
  this->Open();
  const auto [variables, transactions] = SessionSetUp(this->kOptions);
  EXPECT_EQ(this->server_.statements().at(0), variables);
  EXPECT_THAT(this->server_.statements(), ::testing::Contains(transactions));
}

TYPED_TEST(EachClient, ReturnsRowsWithNullAsEmptyText) {
  const std::string long_text(300, 'x');
  this->server_.Answer("SELECT a", ResultOf({{"", std::nullopt}, {long_text, "2"}}));
  const auto session = this->Open();
  EXPECT_THAT(session->Query("SELECT a"),
              ElementsAre(ElementsAre("", ""), ElementsAre(long_text, "2")));
  EXPECT_THAT(session->Query("DO 1"), ::testing::IsEmpty());
}

TYPED_TEST(EachClient, AnErrorAmongTheRowsIsNotTakenForTheirEnd) {
  Packets cut = ResultOf({{"1"}});
  cut.back() = ErrorPacket(1317, "interrupted");
  this->server_.Answer("SELECT a", cut);
  const auto session = this->Open();
  EXPECT_THAT([&] { session->Query("SELECT a"); },
              ::testing::ThrowsMessage<ServerError>("MySQL error 1317: interrupted"));
}

TYPED_TEST(EachClient, AStopEndsAQueryThatGetsNoAnswer) {
  this->server_.Answer("DO SLEEP", {});
  const auto session = this->Open();
  const std::jthread stopper([this](const std::stop_token& done) {
    while (!done.stop_requested() && this->server_.statements().back() != "DO SLEEP")
      std::this_thread::yield();
    this->stop_.request_stop();
  });
  EXPECT_THAT([&] { session->Query("DO SLEEP"); }, Fails(ErrorKind::kCancelled, ""));
}

TEST(RowSession, TheRowsThatAScanDropsNeverReachTheNextQuery) {
  FakeServer server;
  server.Answer("SELECT a", ResultOf({{"1", std::nullopt}, {"2", "dropped"}}));
  server.Answer("SELECT b", ResultOf({{"next"}}));
  RowSession session(server.settings(), {});
  session.Scan("SELECT a", [](std::string_view row) {
    EXPECT_THAT(ValuesOf(row), ElementsAre("1", std::nullopt));
    return false;
  });
  EXPECT_EQ(session.Value("b"), "next");
  EXPECT_EQ(server.connections, 2);
}

TEST(RowSession, DoesNotGoOnWithAnotherServer) {
  FakeServer server;
  server.Answer("DO 1", {ErrorPacket(1053, "shutdown")});
  RowSession session(server.settings(), {});
  EXPECT_THROW(session.Query("DO 1"), ServerError);
  server.Answer("SELECT @@GLOBAL.server_uuid", ResultOf({{"second"}}));
  EXPECT_THAT([&] { session.Query("DO 2"); }, Fails(ErrorKind::kUnavailable, "another server"));
  EXPECT_THAT(server.statements(), ::testing::Not(::testing::Contains("DO 2")));
}

TEST(RowSession, KnowsMariaDbByItsServerId) {
  FakeServer server;
  server.Answer("SELECT @@GLOBAL.version", ResultOf({{"10.11.19-MariaDB"}}));
  server.Answer("SELECT @@GLOBAL.server_id", ResultOf({{"7"}}));
  EXPECT_EQ(RowSession(server.settings(), {}).server_uuid(), "mariadb-7");
}

class ConnectionPoolTest : public ::testing::Test {
 protected:
  // Returns how often the pool ran work that fails with `code` the first `failures` times.
  int Runs(int failures = 0, int code = 0) {
    int runs = 0;
    pool_.Use(
        [&](tsdb::SqlSession&) {
          if (++runs <= failures) throw ServerError(code, "failed");
        },
        {});
    return runs;
  }

  FakeServer server_;
  ConnectionPool pool_{1, [this](const std::stop_token& stop) {
                         return SqlConnection::Open(server_.settings(), {}, stop);
                       }};
};

TEST_F(ConnectionPoolTest, ConnectsAtTheFirstUseAndKeepsTheConnection) {
  EXPECT_EQ(server_.connections, 0);
  Runs();
  Runs();
  EXPECT_EQ(server_.connections, 1);
}

TEST_F(ConnectionPoolTest, ReplacesAnIdleConnectionThatFails) {
  Runs();
  EXPECT_EQ(Runs(1, 2006), 2);
  EXPECT_EQ(server_.connections, 2);
}

TEST_F(ConnectionPoolTest, ReportsTheFailureOfANewConnectionAndFreesItsPlace) {
  EXPECT_THROW(Runs(1, 2006), ServerError);
  EXPECT_EQ(Runs(), 1);
}

TEST_F(ConnectionPoolTest, TriesTenTimesAtADeadlock) {
  EXPECT_THROW(Runs(10, 1213), ServerError);
  EXPECT_EQ(Runs(9, 1213), 10);
}

TEST_F(ConnectionPoolTest, ACallerBeyondTheCapacityWaitsForTheBorrowedConnection) {
  std::jthread second;
  pool_.Use(
      [&](tsdb::SqlSession& session) {
        second = std::jthread([this] { Runs(); });
        for (int i = 0; i < 200; ++i) session.Query("DO 1");
      },
      {});
  second.join();
  EXPECT_EQ(server_.connections, 1);
}

TEST_F(ConnectionPoolTest, AStopEndsTheWaitForAConnection) {
  pool_.Use(
      [this](tsdb::SqlSession&) {
        const std::jthread stopped_at_once([this](const std::stop_token& stop) {
          EXPECT_THAT([&] { pool_.Use([](tsdb::SqlSession&) {}, stop); },
                      Fails(ErrorKind::kCancelled, ""));
        });
      },
      {});
}

TEST_F(ConnectionPoolTest, AConnectionWhoseUserWasStoppedIsNotLentAgain) {
  std::stop_source stop;
  pool_.Use([&stop](tsdb::SqlSession&) { stop.request_stop(); }, stop.get_token());
  Runs();
  EXPECT_EQ(server_.connections, 2);
}

}  // namespace
}  // namespace millrace::mysql
