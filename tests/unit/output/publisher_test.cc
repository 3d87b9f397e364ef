#include "server/output/publisher.h"

#include <future>

#include <thread>
#include "server/stream/block_writer.h"
#include "tests/support/decoding.h"
#include "tests/support/expect_error.h"

namespace millrace::output {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A real buffer on one side, and a broker with faults on the other. The hooks run on the
// publisher's thread, and one of them has to call Finish.
class Publishing : public ::testing::Test, public Host {
 protected:
  struct FakeProducer : Producer {
    explicit FakeProducer(Publishing& owner) : test(owner) {}
    void Send(const Record& record) override {
      EXPECT_EQ(record.headers[0].value, "7");
      std::vector<int> ids;
      constexpr std::string_view kId = R"({"id":")";
      for (size_t at = 0; (at = record.body.find(kId, at)) < record.body.find("database");)
        ids.push_back(std::stoi(std::string(record.body.substr(at += kId.size(), 9))));
      test.on_send(ids.at(0), record);
      test.sent.back().insert(test.sent.back().end(), ids.begin(), ids.end());
      ++count;
    }
    uint64_t Confirmed(std::chrono::milliseconds wait) override {
      return wait.count() > 0 ? confirmed = test.on_wait(count) : confirmed;
    }
    uint64_t received() const override { return test.has_transactions ? count : 0; }
    Publishing& test;
    uint64_t count = 0;
    uint64_t confirmed = 0;
  };

  // Each of the four transactions is a batch. With `has_transactions`, they fill the buffer.
  void Publish(uint32_t rows_each = 1) {
    testing::BinlogBuilder binlog;
    binlog.Create();
    for (uint32_t id = 0; id < 4 * rows_each; id += rows_each)
      binlog.Begin().Insert(id, std::string(100, 'x'), "t", rows_each).Commit();
    events_ = binlog.events();
    settings_.buffer.count_entries = true;
    settings_.buffer.entries = has_transactions ? 4 : 31;
    output_.mq.emplace().routing.topic.text = "topic";
    const auto connect = [this](const ProducerContext& context) {
      report = context.on_wait;
      sent.emplace_back();
      return std::make_unique<FakeProducer>(*this);
    };
    publisher.emplace(output_, Output::Context::Of(settings_, 7),
                      std::make_shared<Broker>(Broker{connect, {1 << 20, "limit"}}));
    Restart();
    const std::jthread thread([this] { publisher->Run(*this, stop_.get_token()); });
    EXPECT_EQ(finished_.get_future().wait_for(60s), std::future_status::ready);
    stop_.request_stop();
  }
  void Finish() {
    stop_.request_stop();
    if (!std::exchange(is_finished_, true)) finished_.set_value();
  }

  Subscribed Subscribe(bool /*resumes*/) override {
    on_subscribe();
    return {};
  }
  void RequestRefill(Refill /*refill*/) override { ADD_FAILURE() << "a broker keeps no copy"; }
  std::optional<Batch> Get(Demand demand, std::weak_ptr<stream::EntryBuffer::Wake> wake) override {
    if (delayed_gets > 0) {
      --delayed_gets;
      return std::nullopt;
    }
    std::optional<Batch> batch = buffer_->GetFull(demand, wake);
    if (!batch && !buffer_->HasOpenBatch()) on_idle(wake);
    return batch;
  }
  void Ack(int64_t batch_id, std::string_view /*receipt*/) override {
    RequireLease();
    buffer_->Ack(batch_id);
    ++acks;
  }
  bool IsOutput(int16_t /*client_id*/) const override { return false; }
  CopyStart StartOfCopy() const override { return {}; }
  std::vector<tsdb::TableName> ListTables() override { return {}; }
  const config::MysqlSettings& source() const override { return settings_.source; }
  void Rollback() override { buffer_->Rollback(0); }
  bool Release(int64_t batch_id) override {
    const bool is_released = buffer_->Release(batch_id);
    releases += is_released ? 1 : 0;
    return is_released;
  }
  void AckReleased() override {
    RequireLease();
    buffer_->AckReleased();
  }
  // From the top, wherever the cursor is.
  uint64_t Restart() override {
    const uint64_t repeated = buffer_ ? buffer_->DroppedPastCursor() : 0;
    testing::Decoding decoding({.drop_query_ddl = true});
    buffer_.emplace(settings_.buffer, decoding.top(), [this] { return ++batch_id_; });
    stream::BlockWriter writer(settings_.buffer,
                               [this](stream::Block block) { buffer_->Append(std::move(block)); });
    const std::unique_ptr<binlog::ChangeSink> sink = publisher->SinkMaker()(writer);
    decoding.Run(events_, *sink, {.has_gtids = true});
    writer.Flush();
    return repeated;
  }
  uint64_t acked_entries() const { return buffer_->Read().stats.acked.entries; }
  void RequireLease() const override {
    on_lease_check();
    if (!has_lease) Fail(ErrorKind::kUnavailable, "no lease");
  }
  std::string FenceName() const override { return fence_name; }
  void Resign() override {
    resigned = true;
    finished_.set_value();
  }

  std::function<void()> on_subscribe = [] {};
  std::function<void()> on_lease_check = [] {};
  std::function<void(int id, const Record&)> on_send = [](int, const Record&) {};
  std::function<uint64_t(uint64_t sent)> on_wait = [](uint64_t count) { return count; };
  std::function<void(std::weak_ptr<void>)> on_idle = [this](const auto&) { Finish(); };
  std::function<void(std::string_view problem)> report;  // As the latest producer does.
  std::string fence_name = "fence";
  bool has_lease = true;
  bool has_transactions = false;  // The broker receives at once, and confirms later.
  bool resigned = false;
  int acks = 0;
  int releases = 0;
  int delayed_gets = 0;                // As many find nothing, as while a new reader connects.
  std::vector<std::vector<int>> sent;  // The rows of each connection.
  std::optional<Publisher> publisher;

 private:
  config::DestinationSettings settings_;
  config::OutputSettings output_;
  std::stop_source stop_;
  testing::Events events_;
  std::optional<stream::EntryBuffer> buffer_;
  int64_t batch_id_ = 0;
  bool is_finished_ = false;
  std::promise<void> finished_;
};

TEST_F(Publishing, SendsAheadButAcksOnlyWhatIsConfirmed) {
  on_wait = [this, waits = 0](uint64_t) mutable {
    if (++waits == 5) Finish();
    return 2;
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3)));
  EXPECT_EQ(acks, 2);
}

TEST_F(Publishing, ResendsInOrderFromTheFirstUnconfirmed) {
  on_wait = [this](uint64_t count) -> uint64_t {
    if (sent.size() > 1) return count;
    if (acks == 1) Fail(ErrorKind::kUnavailable, "gone");
    return 1;
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(1, 2, 3)));
  EXPECT_EQ(publisher->problem().reason, "");
}

TEST_F(Publishing, StaysBlockedAndRepeatsLittleWhileARecordIsDenied) {
  on_wait = [this](uint64_t count) {
    if (sent.size() > 1) {
      EXPECT_THAT(publisher->problem().reason, HasSubstr("denied")) << acks;
    }
    if (sent.size() < 3 && std::ranges::count(sent.back(), 2) > 0)
      Fail(ErrorKind::kRefused, "denied");
    return count;
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(0, 1, 2), ElementsAre(2, 3)));
  EXPECT_EQ(publisher->problem().reason, "");
}

TEST_F(Publishing, TheFirstReasonShownIsTheOneThatTheProducerGave) {
  on_wait = [this, has_reported = false](uint64_t) mutable {
    if (!std::exchange(has_reported, true)) report("low on memory");
    if (!publisher->problem().empty()) Finish();
    std::this_thread::sleep_for(20ms);  // As a producer waits.
    return 0;
  };
  Publish();
  EXPECT_EQ(publisher->problem().reason, "the broker takes nothing: low on memory");
}

TEST_F(Publishing, ReleasesWhatIsReceivedButAcksItOnlyOnceAllIsConfirmed) {
  has_transactions = true;
  on_wait = [this, confirmed = uint64_t{0}](uint64_t) mutable {
    EXPECT_EQ(releases, 4);
    EXPECT_EQ(acked_entries(), 0);
    return ++confirmed;
  };
  Publish();
  EXPECT_EQ(acked_entries(), 4);
}

TEST_F(Publishing, ReadsAgainWhatWasReleasedAndThenRepeatsLittle) {
  has_transactions = true;
  on_subscribe = [this] { delayed_gets = sent.size() == 1 ? 3 : 0; };
  on_send = [this](int id, const Record&) {
    if (sent.size() > 1) {
      EXPECT_THAT(publisher->problem().reason, HasSubstr("denied")) << id;
    }
  };
  on_wait = [this](uint64_t count) {
    if (sent.size() < 3 && std::ranges::count(sent.back(), 2) > 0)
      Fail(ErrorKind::kRefused, "denied");
    return count;
  };
  Publish();
  EXPECT_EQ(releases, 4);
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(0, 1, 2), ElementsAre(2, 3)));
  EXPECT_EQ(acked_entries(), 4);
}

TEST_F(Publishing, ReadsAgainWhatWasReleasedAfterALostLeaseOrARefusedBatch) {
  has_transactions = true;
  on_subscribe = [this] { has_lease = true; };
  on_wait = [this](uint64_t count) -> uint64_t {
    has_lease = sent.size() > 1;
    if (sent.size() == 2) throw format::TooLarge("topic", 100, false, "its limit");
    return count;
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre(0), ElementsAre(0, 1, 2, 3)));
  EXPECT_EQ(acked_entries(), 4);
}

TEST_F(Publishing, ACommitConfirmsNothingOfABufferThatWasReplacedMeanwhile) {
  has_transactions = true;
  on_wait = [this](uint64_t count) {
    if (count == 4) Restart();
    EXPECT_EQ(acked_entries(), 0);
    return count;
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3, 0, 1, 2, 3)));
  EXPECT_EQ(acked_entries(), 4);
}

TEST_F(Publishing, IsNoLongerBlockedOnceTheDeniedRecordsStayAway) {
  on_wait = [this](uint64_t) -> uint64_t {
    delayed_gets = INT32_MAX;  // An operator has moved the cursor past them.
    Fail(ErrorKind::kRefused, "denied");
  };
  on_lease_check = [this] {
    if (sent.size() > 1 && publisher->problem().reason.empty()) Finish();
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1, 2, 3), ElementsAre()));
}

TEST_F(Publishing, SendsNothingWithoutTheLease) {
  on_send = [this](int id, const Record&) { has_lease = id != 1; };
  on_subscribe = [this] {
    if (!has_lease) Finish();
    RequireLease();
  };
  Publish();
  EXPECT_THAT(sent, ElementsAre(ElementsAre(0, 1)));
  EXPECT_EQ(acks, 0);
}

TEST_F(Publishing, NeverConnectsAgainOnceFenced) {
  on_wait = [](uint64_t) -> uint64_t { throw Fenced("fenced"); };
  Publish();
  EXPECT_TRUE(resigned);
  EXPECT_EQ(sent.size(), 1);
  EXPECT_EQ(acks, 0);
}

TEST_F(Publishing, HasNoTermToGiveUpWithoutAFence) {
  fence_name = "";
  on_wait = [this](uint64_t count) { return sent.size() > 1 ? count : throw Fenced("fenced"); };
  Publish();
  EXPECT_FALSE(resigned);
  EXPECT_EQ(acks, 4);
}

TEST_F(Publishing, SplitsWhatTheBrokerFindsTooLargeEvenIfItBlamesTheBatch) {
  on_send = [](int, const Record& record) {
    if (record.body.size() > 700)
      throw format::TooLarge("topic", record.body.size(), false, "its limit");
  };
  Publish(5);
  std::vector<int> all(20);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_EQ(sent.back(), all);
}

TEST_F(Publishing, LeavesOneWaitingGetWhileIdle) {
  std::vector<std::weak_ptr<void>> wakes;
  on_idle = [&](const std::weak_ptr<void>& wake) {
    if (!wakes.empty()) {
      EXPECT_TRUE(wakes.back().expired());
    }
    wakes.push_back(wake);
    if (wakes.size() == 2) Finish();
  };
  Publish();
}

}  // namespace
}  // namespace millrace::output
