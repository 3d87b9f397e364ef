#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/files.h"
#include "base/owned.h"
#include "base/threads.h"
#include "server/output/kafka/kafka_settings.h"
#include "server/output/open_broker.h"

namespace millrace::output::kafka {
namespace {

constexpr int kPollMs = 200;
constexpr size_t kRecordOverhead = 256;  // Room for a record's headers and those of its batch.
// This is well below the time after which a broker forgets a producer, a day by default.
constexpr std::chrono::minutes kSurelyRemembered{1};
// Kafka delays a transaction by 20 ms if it directly follows another, so under load each stays open
// this long to gather records.
constexpr std::chrono::milliseconds kTransactionAge{100};
// A transaction of this size means a backlog. Throughput then matters more than delay, so it stays
// open longer.
constexpr size_t kBacklogBytes = size_t{4} << 20;
constexpr std::chrono::milliseconds kBacklogTransactionAge{500};

using Failure = Owned<rd_kafka_error_t, rd_kafka_error_destroy>;

bool MeansFenced(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR__FENCED || error == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
         error == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
}

std::string_view WayOut(rd_kafka_resp_err_t error) {
  switch (error) {
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
      return "; add partitions, or correct canal.mq.partition, canal.mq.partitionsNum or "
             "canal.mq.dynamicTopicPartitionNum";
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
      return "; create it, or correct canal.mq.topic or canal.mq.dynamicTopic";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
      return "; allow the account to WRITE to it";
    default:
      return "";
  }
}

// KafkaProducer sends records through librdkafka, which retries through outages and keeps their
// order. Its threads and failures are those of any Producer; librdkafka's callbacks run inside its
// calls. With a fence name, records are confirmed only when their transaction commits: at the first
// wait that finds all of them stored, or when the transaction is due.
class KafkaProducer : public Producer {
 public:
  KafkaProducer(const Settings& settings, const ProducerContext& context)
      : settings_(settings),
        context_(context),
        is_fenced_(!context.fence_name.empty()),
        batch_bytes_(
            std::min({settings.batch_bytes, settings.request_bytes, context.batch_bytes})) {
    Create(settings);
    const rd_kafka_metadata_t* brokers = nullptr;
    while (rd_kafka_metadata(handle_.get(), 0, nullptr, &brokers, kPollMs * 5)) {
      Wait();
      if (!login_problem_.empty()) Fail(ErrorKind::kUnavailable, "{}", login_problem_);
    }
    rd_kafka_metadata_destroy(brokers);
    if (!is_fenced_) return;
    Wait();
    RetryUntilDone([this] { return rd_kafka_init_transactions(handle_.get(), kPollMs); });
  }

  ~KafkaProducer() override {
    rd_kafka_purge(handle_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_poll(handle_.get(), 0);
  }

  bool LacksTopic(std::string_view topic) override {
    const rd_kafka_metadata_t* all = nullptr;
    if (rd_kafka_metadata(handle_.get(), 1, nullptr, &all, kPollMs * 50)) return false;
    const bool lacks = std::none_of(all->topics, all->topics + all->topic_cnt,
                                    [topic](const auto& each) { return each.topic == topic; });
    rd_kafka_metadata_destroy(all);
    return lacks;
  }

  void Send(const Record& record) override {
    if (is_fenced_ && !transaction_) {
      RetryUntilDone([this] { return rd_kafka_begin_transaction(handle_.get()); });
      transaction_ = Transaction{Clock::now()};
    }
    if (transaction_) transaction_->bytes += record.body.size();
    Topic& topic = TopicNamed(record.topic);
    PartitionQueue& queue = topic.queues[record.partition];
    const Outgoing outgoing{record, topic.handle.get(), &queue, confirmations_.Add()};
    const Clock::time_point now = Clock::now();
    const bool is_remembered = now < std::exchange(queue.remembered_until, now + kSurelyRemembered);
    if (queue.is_opening) return queue.held.push_back(outgoing);
    if (!is_remembered) {
      queue.is_opening = true;
      openers_[outgoing.number] = &queue;
    }
    Produce(outgoing);
  }

  uint64_t Confirmed(std::chrono::milliseconds wait) override {
    if (transaction_ &&
        (transaction_->IsDue() || (wait.count() > 0 && confirmations_.complete()))) {
      Commit();
    } else {
      if (wait.count() > 0) AwaitReports(static_cast<int>(wait.count()));
      rd_kafka_poll(handle_.get(), 0);
      ReleaseHeld();
    }
    if (wait.count() > 0 && !confirmations_.complete()) context_.on_wait(problem_);
    return is_fenced_ ? committed_ : confirmations_.count();
  }

  uint64_t received() const override { return confirmations_.count(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Transaction {
    Clock::time_point begun;
    size_t bytes = 0;

    bool IsDue() const {
      return Clock::now() - begun >=
             (bytes < kBacklogBytes ? kTransactionAge : kBacklogTransactionAge);
    }
  };

  struct PartitionQueue;

  struct Outgoing {
    Record record;
    rd_kafka_topic_t* topic;
    PartitionQueue* queue;
    uint64_t number;
  };

  // PartitionQueue tracks the records for one partition. A broker accepts any sequence number from
  // a producer that it does not know, so a later batch could land after a refused one. The first
  // record therefore opens the queue alone, and the rest are held until it is stored.
  struct PartitionQueue {
    Clock::time_point remembered_until = Clock::time_point::min();
    bool is_opening = false;
    std::vector<Outgoing> held;
    size_t queued_bytes = 0;  // Given to librdkafka, and not yet reported as delivered.
  };

  struct Topic {
    Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle;
    std::map<uint32_t, PartitionQueue> queues;
  };

  struct Refusal {
    rd_kafka_resp_err_t error;
    std::string topic;
    int32_t partition;
    size_t bytes;
  };

  void Create(const Settings& settings) {
    std::map<std::string, std::string> properties = {{"topic.metadata.propagation.max.ms", "5000"},
                                                     {"reconnect.backoff.max.ms", "1000"},
                                                     {"retry.backoff.ms", "20"},
                                                     {"socket.nagle.disable", "true"},
                                                     {"socket.keepalive.enable", "true"},
                                                     {"queue.buffering.max.messages", "10000000"},
                                                     {"queue.buffering.max.kbytes", "2147483647"}};
    for (const auto& [name, value] : settings.properties) properties[name] = value;
    // A long linger adds no delay, since AwaitReports flushes unless there is a backlog. A short
    // one would cost CPU, since librdkafka spins through a linger's last millisecond.
    properties["linger.ms"] = "100";
    properties["message.max.bytes"] = std::to_string(settings.request_bytes);
    properties["batch.size"] = std::to_string(std::max<size_t>(1, batch_bytes_));
    properties["enable.idempotence"] = is_fenced_ || settings.is_idempotent ? "true" : "false";
    if (is_fenced_) {
      properties["transactional.id"] = settings.id_prefix + "-" + context_.fence_name;
      properties["acks"] = "all";
    } else if (settings.is_idempotent) {
      properties["message.timeout.ms"] = "0";
      properties["enable.gapless.guarantee"] = "true";
    } else {
      // A retry could land after a later batch unnoticed. Fail instead, so that a new producer
      // sends everything again in order.
      properties["message.timeout.ms"] = "0";
      properties["max.in.flight"] = "1";
      properties["retries"] = "0";
    }
    // librdkafka aborts if it cannot start its first threads: its main one, an internal one, the
    // transaction coordinator's, and one for each address that it is given.
    const ThreadTurn turn =
        RequireSpareThreads(4 + std::ranges::count(properties["bootstrap.servers"], ','));
    if (!trusted_.empty()) properties["ssl.ca.pem"] = trusted_;
    if (!identity_.key.empty()) properties["ssl.key.pem"] = identity_.key;
    // librdkafka 2.0 reads a whole chain only from a file. From a string, it takes one certificate.
    const MemoryFile chain(identity_.certificates);
    if (!identity_.certificates.empty()) properties["ssl.certificate.location"] = chain.path();
    std::array<char, 512> problem{};
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    for (const auto& [name, value] : properties) {
      if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), nullptr, 0) == RD_KAFKA_CONF_OK)
        continue;
      rd_kafka_conf_destroy(conf);
      Fail(ErrorKind::kInvalid, "librdkafka refuses the value of {}", name);
    }
    rd_kafka_conf_set_opaque(conf, this);
    rd_kafka_conf_set_log_cb(conf, nullptr);
    rd_kafka_conf_set_dr_msg_cb(conf,
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* self) {
                                  static_cast<KafkaProducer*>(self)->OnDelivery(*message);
                                });
    rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int error, const char* reason, void* self) {
      static_cast<KafkaProducer*>(self)->OnError(error, reason);
    });
    handle_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, conf, problem.data(), problem.size()));
    if (handle_) return;
    rd_kafka_conf_destroy(conf);
    if (rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE)
      Fail(ErrorKind::kUnavailable, "librdkafka cannot start: {}", problem.data());
    Fail(ErrorKind::kInvalid, "librdkafka refuses the kafka.* keys: {}", problem.data());
  }

  Topic& TopicNamed(std::string_view name) {
    auto found = topics_.find(name);
    if (found == topics_.end()) {
      found = topics_.try_emplace(std::string(name)).first;
      found->second.handle.reset(rd_kafka_topic_new(handle_.get(), found->first.c_str(), nullptr));
    }
    if (!found->second.handle)
      Fail(ErrorKind::kRefused, "'{}' cannot be the name of a topic", name);
    return found->second;
  }

  void Produce(const Outgoing& outgoing) {
    const Record& record = outgoing.record;
    const auto partition = static_cast<int32_t>(record.partition);
    rd_kafka_headers_t* headers = rd_kafka_headers_new(record.headers.size());
    for (const Header& header : record.headers) {
      rd_kafka_header_add(headers, header.name.data(), std::ssize(header.name), header.value.data(),
                          std::ssize(header.value));
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it only comes back as a number.
    void* number = reinterpret_cast<void*>(outgoing.number);
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        handle_.get(), RD_KAFKA_VTYPE_RKT, outgoing.topic, RD_KAFKA_VTYPE_PARTITION, partition,
        RD_KAFKA_VTYPE_VALUE, record.body.data(), record.body.size(), RD_KAFKA_VTYPE_HEADERS,
        headers, RD_KAFKA_VTYPE_OPAQUE, number, RD_KAFKA_VTYPE_END);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR)
      return SetQueued(*outgoing.queue, outgoing.queue->queued_bytes + record.body.size());
    rd_kafka_headers_destroy(headers);
    rd_kafka_poll(handle_.get(), 0);
    NoteRefusal(error, record.topic, partition, record.body.size());
    ThrowAnyFailure();
  }

  void ReleaseHeld() {
    ThrowAnyFailure();
    for (PartitionQueue* queue : std::exchange(opened_, {})) {
      queue->is_opening = false;
      for (const Outgoing& outgoing : std::exchange(queue->held, {})) Produce(outgoing);
    }
  }

  void SetQueued(PartitionQueue& queue, size_t bytes) {
    if (queue.queued_bytes > batch_bytes_) --full_queues_;
    queue.queued_bytes = bytes;
    if (bytes > batch_bytes_) ++full_queues_;
  }

  // librdkafka spins for as long as a flush finds batches that cannot be sent yet. So this does not
  // flush while some partition has a full batch, which librdkafka sends without being asked.
  void AwaitReports(int milliseconds) {
    if (full_queues_ > 0) {
      rd_kafka_poll(handle_.get(), milliseconds);
    } else {
      rd_kafka_flush(handle_.get(), milliseconds);
    }
  }

  void Commit() {
    for (ReleaseHeld(); !confirmations_.complete(); ReleaseHeld()) {
      AwaitReports(kPollMs);
      if (!confirmations_.complete()) Wait();
    }
    RetryUntilDone([this] { return rd_kafka_commit_transaction(handle_.get(), kPollMs); });
    transaction_.reset();
    committed_ = confirmations_.count();
  }

  void OnError(int error, std::string_view reason) {
    if (error == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return;
    lacks_thread_ |= error == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    // Cuts off the durations at the end, which would make each repeat look like a new problem.
    problem_ = reason.substr(0, reason.rfind(" (after "));
    if (error == RD_KAFKA_RESP_ERR__SSL) {
      login_problem_ = problem_ +
                       "; see kafka.ssl.truststore.location, kafka.ssl.keystore.location and the "
                       "host names in the broker's certificate";
    } else if (error == RD_KAFKA_RESP_ERR__AUTHENTICATION) {
      login_problem_ = problem_ + "; see kafka.sasl.mechanism and kafka.sasl.jaas.config";
      // Before 2.6.1, librdkafka sends its nonce twice, which Kafka 4 takes for a wrong password.
      constexpr int kFirstWithSoundScram = 0x02060100;
      if (reason.find("SCRAM") != std::string_view::npos &&
          rd_kafka_version() < kFirstWithSoundScram) {
        login_problem_ += fmt::format("; SCRAM with Kafka 4 needs librdkafka 2.6.1, and this is {}",
                                      rd_kafka_version_str());
      }
    }
  }

  void OnDelivery(const rd_kafka_message_t& message) {
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR)
      return NoteRefusal(message.err, rd_kafka_topic_name(message.rkt), message.partition,
                         message.len);
    PartitionQueue& queue = TopicNamed(rd_kafka_topic_name(message.rkt)).queues[message.partition];
    SetQueued(queue, queue.queued_bytes - message.len);
    const auto number = reinterpret_cast<uint64_t>(message._private);
    confirmations_.Confirm(number);
    if (const auto opener = openers_.extract(number)) opened_.push_back(opener.mapped());
    problem_.clear();
  }

  // Keeps the most telling refusal. A record that was only purged failed because another one did.
  void NoteRefusal(rd_kafka_resp_err_t error, std::string_view topic, int32_t partition,
                   size_t bytes) {
    met_fence_ |= MeansFenced(error);
    const auto is_secondary = [](rd_kafka_resp_err_t code) {
      return code == RD_KAFKA_RESP_ERR__PURGE_QUEUE || code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT ||
             code == RD_KAFKA_RESP_ERR__FATAL || code == RD_KAFKA_RESP_ERR__STATE;
    };
    if (!refusal_ || (is_secondary(refusal_->error) && !is_secondary(error)) ||
        (error == refusal_->error && topic == refusal_->topic && bytes > refusal_->bytes)) {
      refusal_ = {error, std::string(topic), partition, bytes};
    }
  }

  void ThrowAnyFailure(const char* fallback_reason = nullptr) {
    // librdkafka never tries again to start a broker's thread, so only a new producer can recover.
    if (lacks_thread_)
      FailToStartThread(std::make_error_code(std::errc::resource_unavailable_try_again));
    // librdkafka never reloads certificates either, so renewed ones need a new producer too.
    if (!problem_.empty() && (settings_.trusted_certificates.Get() != trusted_ ||
                              settings_.identity.Get() != identity_)) {
      Fail(ErrorKind::kUnavailable, "Kafka: {}; connecting with the renewed key store", problem_);
    }
    std::array<char, 512> fatal{};
    const rd_kafka_resp_err_t end = rd_kafka_fatal_error(handle_.get(), fatal.data(), fatal.size());
    if (end == RD_KAFKA_RESP_ERR_NO_ERROR && !refusal_ && fallback_reason == nullptr) return;
    if (!refusal_) rd_kafka_poll(handle_.get(), kPollMs);
    if (is_fenced_ && (met_fence_ || MeansFenced(end)))
      throw Fenced("Kafka has fenced this producer");
    if (!refusal_)
      Fail(ErrorKind::kUnavailable, "Kafka: {}", fallback_reason ? fallback_reason : fatal.data());
    const auto& [error, topic, partition, bytes] = *refusal_;
    if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
        error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE)
      throw format::TooLarge(topic, bytes, bytes >= batch_bytes_, "the topic's max.message.bytes");
    Fail(ErrorKind::kUnavailable, "Kafka refuses partition {} of the topic {}: {}{}", partition,
         topic, rd_kafka_err2str(error), WayOut(error));
  }

  void Wait() {
    rd_kafka_poll(handle_.get(), 0);
    ThrowAnyFailure();
    context_.on_wait(problem_);
  }

  template <typename Call>
  void RetryUntilDone(const Call& call) {
    while (const Failure failure{call()}) {
      met_fence_ |= MeansFenced(rd_kafka_error_code(failure.get()));
      if (!rd_kafka_error_is_retriable(failure.get()))
        ThrowAnyFailure(rd_kafka_error_string(failure.get()));
      Wait();
    }
  }

  const Settings& settings_;
  const std::string trusted_ = settings_.trusted_certificates.Get();
  const net::KeyAndCertificates identity_ = settings_.identity.Get();
  const ProducerContext& context_;
  const bool is_fenced_;
  const size_t batch_bytes_;
  std::optional<Transaction> transaction_;
  bool met_fence_ = false;
  bool lacks_thread_ = false;
  uint64_t committed_ = 0;
  size_t full_queues_ = 0;
  Confirmations confirmations_;
  std::optional<Refusal> refusal_;
  std::string problem_;
  std::string login_problem_;
  std::map<uint64_t, PartitionQueue*> openers_;  // By the number of the opening record.
  std::vector<PartitionQueue*> opened_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  std::map<std::string, Topic, std::less<>> topics_;
};

}  // namespace
}  // namespace millrace::output::kafka

millrace::output::Broker millrace::output::OpenKafka(const config::BrokerKeys& keys) {
  const kafka::Settings settings = kafka::ReadSettings(keys);
  const auto connect = [settings](const ProducerContext& context) {
    return std::make_unique<kafka::KafkaProducer>(settings, context);
  };
  return {connect, {settings.request_bytes - kafka::kRecordOverhead, "kafka.max.request.size"}};
}
