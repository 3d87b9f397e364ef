#include <map>

#include "base/crypto.h"
#include "base/text.h"
#include "server/output/open_broker.h"
#include "server/output/pulsar/pulsar_admin.h"
#include "server/output/pulsar/pulsar_connection.h"

namespace millrace::output::pulsar {
namespace {

constexpr size_t kBatchBytes = size_t{128} * 1024;
constexpr size_t kMetadataBytes = 64;  // Of an entry, without the producer's name.
constexpr int kMostRedirects = 20;
constexpr uint64_t kMostPartitions = INT32_MAX;
constexpr uint64_t kNoNumber = UINT64_MAX;  // Pulsar's -1.
constexpr uint64_t kProducerBusy = 16;
constexpr uint64_t kNotAllowed = 22;

// The producer's name is the fence. A partition accepts one producer of a name at a time, so a
// successor attaches only once its predecessor can store nothing more. Pulsar's exclusive mode
// would not do: it would also shut out other destinations that share the topic.
class PulsarProducer : public Producer {
 public:
  PulsarProducer(const Settings& settings, const ProducerContext& context, std::string name)
      : settings_(settings),
        context_(context),
        name_(std::move(name)),
        service_(ConnectToService()) {}

  void Send(const Record& record) override {
    Partition& partition = PartitionOf(record);
    const size_t size = Batch::SizeOf(record);
    const size_t most = partition.connection->most_bytes();
    if (size + kMetadataBytes + name_.size() > most) {
      throw format::TooLarge(partition.topic, record.body.size(), true,
                             "the broker's maxMessageSize");
    }
    if (partition.batch.size() + size > std::min({kBatchBytes, context_.batch_bytes, most / 2}))
      Flush(partition);
    if (partition.filling.records.empty()) partition.filling.sequence = partition.next_sequence;
    partition.filling.records.push_back(confirmations_.Add());
    partition.filling.body_bytes += record.body.size();
    partition.batch.Add(record, partition.next_sequence++);
  }

  uint64_t Confirmed(std::chrono::milliseconds wait) override {
    const uint64_t before = confirmations_.count();
    const bool waits = wait.count() > 0;
    if (waits) {
      for (Partition& partition : partitions_) Flush(partition);
    }
    ReadAll();
    if (!waits || confirmations_.count() != before) return confirmations_.count();
    for (const Partition& partition : partitions_) {
      if (!partition.sent.empty() && partition.sent.front().records.front() == before) {
        Read(*partition.connection, wait);
        break;
      }
    }
    return confirmations_.count();
  }

 private:
  struct Entry {
    uint64_t sequence = 0;
    std::vector<uint64_t> records;
    size_t body_bytes = 0;
  };

  struct Partition {
    std::string topic;
    uint64_t id;  // Its index in `partitions_`, and the producer's id.
    Connection* connection;
    uint64_t next_sequence;
    Batch batch{};
    Entry filling{};
    std::deque<Entry> sent{};
  };

  struct Topic {
    std::string name;
    uint64_t count;  // 0 if it is not partitioned.
    std::map<uint64_t, Partition*> attached{};
  };

  Connection& ConnectToService() {
    for (const Address& address :
         std::span(settings_.services).first(settings_.services.size() - 1)) {
      try {
        return ConnectionTo(address, "");
      } catch (const Error& error) {
        context_.on_wait(error.what());
      }
    }
    return ConnectionTo(settings_.services.back(), "");
  }

  Connection& ConnectionTo(const Address& address, const std::string& behind) {
    return connections_.try_emplace({address.text(), behind}, settings_, context_, address, behind)
        .first->second;
  }

  Partition& PartitionOf(const Record& record) {
    auto known = topics_.find(record.topic);
    if (known == topics_.end()) known = topics_.emplace(record.topic, Describe(record)).first;
    Topic& topic = known->second;
    const uint64_t index = topic.count == 0 ? 0 : record.partition % topic.count;
    Partition*& partition = topic.attached[index];
    if (partition == nullptr) {
      partition = &Attach(known->first, topic.count == 0
                                            ? topic.name
                                            : fmt::format("{}-partition-{}", topic.name, index));
    }
    return *partition;
  }

  Topic Describe(const Record& record) {
    const std::string path = settings_.PathOf(record.topic);
    const std::string name = "persistent://" + path;
    const std::string not_created = settings_.admin_url.empty()
                                        ? ""
                                        : CreateTopic(settings_, context_, path, record.partitions);
    // If creating it failed, the topic may exist anyway. But the broker must not create it by
    // itself, since it would then have another number of partitions.
    enum : uint8_t { kTopic = 1, kRequest, kMayCreate = 6 };
    const Command answer =
        Ask(service_, Type::kPartitions, kRequest,
            Message().Text(kTopic, name).Number(kMayCreate, not_created.empty() ? 1 : 0));
    enum : uint8_t { kCount = 1, kHasFailed = 3, kErrorText = 5 };
    if (answer.type == Type::kPartitionsResponse && answer.Number(kHasFailed) == 0)
      return {name, std::min(answer.Number(kCount), kMostPartitions)};
    if (not_created.empty()) Refused(name, answer, kErrorText);
    Fail(ErrorKind::kUnavailable, "the topic {}: {}; pulsarmq.adminServerUrl did not create it: {}",
         name, TextOf(answer, kErrorText), not_created);
  }

  Connection& OwnerOf(const std::string& name) {
    Connection* asked = &service_;
    uint64_t is_authoritative = 0;
    for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
      enum : uint8_t { kTopic = 1, kRequest, kAskAuthoritative, kListener = 7 };
      Message lookup;
      lookup.Text(kTopic, name).Number(kAskAuthoritative, is_authoritative);
      if (!settings_.listener.empty()) lookup.Text(kListener, settings_.listener);
      const Command answer = Ask(*asked, Type::kLookup, kRequest, lookup);
      enum : uint8_t { kUrl = 1, kTlsUrl, kOutcome, kAuthoritative = 5, kErrorText = 7, kProxied };
      enum : uint8_t { kRedirect, kFound };
      if (answer.type != Type::kLookupResponse || answer.Number(kOutcome) > kFound)
        Refused(name, answer, kErrorText);
      const bool is_proxied = answer.Number(kProxied) != 0;
      std::string_view url = answer.Text(settings_.has_tls() ? kTlsUrl : kUrl);
      if (url.empty() && is_proxied) url = answer.Text(kUrl);
      if (url.empty()) {
        Fail(ErrorKind::kUnavailable,
             "the broker of {} has no address with the scheme of pulsarmq.serverUrl", name);
      }
      const Address owner = ParseServiceUrl(url).front();
      asked =
          is_proxied ? &ConnectionTo(service_.address(), owner.text()) : &ConnectionTo(owner, "");
      if (answer.Number(kOutcome) == kFound) return *asked;
      is_authoritative = answer.Number(kAuthoritative);
    }
    Fail(ErrorKind::kUnavailable, "the lookup of {} was redirected over {} times", name,
         kMostRedirects);
  }

  Partition& Attach(const std::string& topic, const std::string& name) {
    Connection& owner = OwnerOf(name);
    const uint64_t id = partitions_.size();
    for (;;) {
      context_.on_wait("");
      enum : uint8_t { kTopic = 1, kId, kRequest, kName, kNameIsOurs = 9 };
      const Command answer = Ask(
          owner, Type::kProducer, kRequest,
          Message().Text(kTopic, name).Number(kId, id).Text(kName, name_).Number(kNameIsOurs, 1));
      enum : uint8_t { kErrorCode = 2, kErrorText = 3, kLastSequence = 3 };
      if (answer.type == Type::kProducerSuccess) {
        // Check the lease again: if this node still leads, no successor can have used the name.
        context_.on_wait("");
        // Continue the name's sequence numbers, or a broker that deduplicates would drop records.
        return partitions_.emplace_back(
            Partition{topic, id, &owner, answer.Number(kLastSequence, kNoNumber) + 1});
      }
      if (answer.Number(kErrorCode) != kProducerBusy) Refused(name, answer, kErrorText);
      const std::string problem = fmt::format("the topic {}: {}", name, answer.Text(kErrorText));
      for (int poll = 0; poll < 5; ++poll) Wait(owner, problem);
    }
  }

  static std::string_view TextOf(const Command& answer, uint64_t text_field) {
    constexpr uint64_t kTextOfError = 3;
    return answer.Text(answer.type == Type::kError ? kTextOfError : text_field);
  }

  [[noreturn]] static void Refused(std::string_view name, const Command& answer,
                                   uint64_t text_field) {
    Fail(ErrorKind::kUnavailable, "the topic {}: {}", name, TextOf(answer, text_field));
  }

  // One request is open at a time.
  Command Ask(Connection& connection, Type type, uint64_t request_field, Message request) {
    connection.Write(Frame(type, request.Number(request_field, ++request_id_)));
    const std::string problem =
        fmt::format("Pulsar at {} does not answer", connection.address().text());
    const auto deadline = std::chrono::steady_clock::now() + Connection::kPatience;
    for (answer_.reset();;) {
      Wait(connection, problem);
      if (answer_) return *answer_;
      if (std::chrono::steady_clock::now() > deadline) Fail(ErrorKind::kUnavailable, "{}", problem);
    }
  }

  void Wait(Connection& connection, std::string_view problem) {
    if (!Read(connection, Connection::kPollPeriod)) context_.on_wait(problem);
    ReadAll();
  }

  void ReadAll() {
    for (auto& [key, connection] : connections_) Read(connection, {});
  }

  // Whether anything came.
  bool Read(Connection& connection, std::chrono::milliseconds wait) {
    bool has_news = false;
    while (std::optional<Command> command = connection.Read(std::exchange(wait, {}))) {
      Handle(*std::move(command));
      has_news = true;
    }
    return has_news;
  }

  void Handle(Command command) {
    const auto take_as_answer = [&](uint64_t request_field) {
      if (command.Number(request_field) == request_id_) answer_ = std::move(command);
    };
    switch (command.type) {
      case Type::kSendReceipt:
      case Type::kSendError:
        return Settle(command);
      case Type::kCloseProducer:
        Fail(ErrorKind::kUnavailable, "it has closed a producer, as it does when a topic moves");
      case Type::kError:
      case Type::kProducerSuccess:
        return take_as_answer(1);
      case Type::kPartitionsResponse:
        return take_as_answer(2);
      case Type::kLookupResponse:
        return take_as_answer(4);
      default:
        return;
    }
  }

  void Settle(const Command& outcome) {
    enum : uint8_t { kId = 1, kSequence, kMessageId, kErrorCode = 3, kErrorText };
    const uint64_t id = outcome.Number(kId);
    if (id >= partitions_.size()) Fail(ErrorKind::kCorrupt, "it answers an unknown producer");
    Partition& partition = partitions_[id];
    // A receipt has an entry's first sequence number, and an error may have its last.
    const uint64_t sequence = outcome.Number(kSequence);
    const auto entry = std::ranges::find_if(partition.sent, [sequence](const Entry& each) {
      return sequence - each.sequence < each.records.size();
    });
    if (outcome.type == Type::kSendError) {
      if (entry != partition.sent.end() && outcome.Number(kErrorCode) == kNotAllowed &&
          outcome.Text(kErrorText).find("maximum message size") != std::string_view::npos) {
        throw format::TooLarge(partition.topic, entry->body_bytes, entry->records.size() == 1,
                               "the topic's maxMessageSize");
      }
      Refused(partition.topic, outcome, kErrorText);
    }
    if (partition.sent.empty() || entry != partition.sent.begin())
      Fail(ErrorKind::kUnavailable, "the topic {}: a receipt came out of order", partition.topic);
    constexpr uint64_t kEntryId = 2;
    if (NumberIn(outcome.Text(kMessageId), kEntryId, kNoNumber) == kNoNumber)
      Fail(ErrorKind::kUnavailable, "the topic {}: a record was not stored", partition.topic);
    for (const uint64_t record : entry->records) confirmations_.Confirm(record);
    partition.sent.pop_front();
  }

  void Flush(Partition& partition) {
    if (partition.filling.records.empty()) return;
    partition.sent.push_back(std::exchange(partition.filling, {}));
    const std::string frame = partition.batch.Seal(partition.id, name_, CodecFor(partition));
    partition.connection->Write(frame);
  }

  // Data that does not compress grows by up to a sixth, so a nearly full batch is sent as it is.
  Codec CodecFor(const Partition& partition) const {
    const size_t most = partition.connection->most_bytes();
    return partition.batch.size() > most / 4 * 3 ? Codec::kNone : settings_.codec;
  }

  const Settings& settings_;
  const ProducerContext& context_;
  const std::string name_;
  // By address and, if that is a proxy's, by the broker behind it.
  std::map<std::pair<std::string, std::string>, Connection> connections_;
  Connection& service_;
  std::map<std::string, Topic, std::less<>> topics_;
  std::deque<Partition> partitions_;
  Confirmations confirmations_;
  uint64_t request_id_ = 0;
  std::optional<Command> answer_;
};

}  // namespace
}  // namespace millrace::output::pulsar

millrace::output::Broker millrace::output::OpenPulsar(const config::BrokerKeys& keys) {
  const pulsar::Settings settings(keys);
  // The producer's name when there is no fence. Reusing it keeps the records of a broken connection
  // from landing after those of the next.
  const std::string own_name = ToHex(RandomBytes(8));
  const auto connect = [settings, own_name](const ProducerContext& context) {
    const std::string& name = context.fence_name.empty() ? own_name : context.fence_name;
    return std::make_unique<pulsar::PulsarProducer>(settings, context, "millrace-" + name);
  };
  return {connect, settings.limits};
}
