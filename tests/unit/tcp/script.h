#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "proto/packet.pb.h"
#include "server/tcp/consumer_service.h"

namespace millrace::tcp {

// Describes each call as text, and lets a script answer it.
class ScriptedService : public ConsumerService {
 public:
  std::function<void(const std::string& call)> on_call = [](const std::string&) {};
  std::function<Batch()> on_get = [] { return Batch(); };
  std::function<std::optional<Batch>(const std::weak_ptr<Wake>&)> on_get_full =
      [](const std::weak_ptr<Wake>&) { return std::nullopt; };

  Subscribed Subscribe(const ConsumerId& consumer, const Subscription& subscription,
                       const Peer& /*peer*/) override {
    Note("subscribe", consumer, subscription.filter);
    return {.filter = {"white", "black", subscription.filter}};
  }
  void Unsubscribe(const ConsumerId& consumer) override { Note("unsubscribe", consumer, ""); }
  Batch Get(const ConsumerId& consumer, int32_t fetch_size) override {
    Note("get", consumer, std::to_string(fetch_size));
    return on_get();
  }
  std::optional<Batch> GetFull(const ConsumerId& consumer, Demand demand,
                               std::weak_ptr<Wake> wake) override {
    Note("get-full", consumer, std::to_string(demand.fetch_size));
    return on_get_full(wake);
  }
  void RequestRefill(const ConsumerId& consumer, Refill refill) override {
    for (const auto& [schema, table] : refill.tables)
      Note("refill", consumer, fmt::format("{} {}.{}", refill.id, schema, table));
  }
  void Ack(const ConsumerId& consumer, int64_t batch_id, std::string_view receipt) override {
    Note("ack", consumer, fmt::format("{}{}", batch_id, receipt));
  }
  void Rollback(const ConsumerId& consumer, int64_t batch_id) override {
    Note("rollback", consumer, std::to_string(batch_id));
  }

 private:
  void Note(const char* name, const ConsumerId& consumer, const std::string& argument) const {
    on_call(fmt::format("{} {}/{} {}", name, consumer.destination, consumer.client_id, argument));
  }
};

inline std::string Unhex(std::string_view hex) { return FromHex(hex).value(); }

inline std::string Success() { return Unhex("0000000410011803"); }
inline std::string EmptyBatch() { return Unhex("00000011100118072a0b08ffffffffffffffffff01"); }

inline std::string WithLength(const std::string& bytes) {
  return Unhex(fmt::format("{:08x}", bytes.size())) + bytes;
}

inline std::string Frame(wire::Packet::Type type, const google::protobuf::MessageLite& body) {
  wire::Packet packet;
  packet.set_type(type);
  packet.set_body(body.SerializeAsString());
  return WithLength(packet.SerializeAsString());
}

template <typename Message>
Message For(const std::string& destination = "example", const std::string& client_id = "1001") {
  Message message;
  message.set_destination(destination);
  message.set_client_id(client_id);
  return message;
}

inline std::string LoginFrame(const std::string& user = "", const std::string& password = "",
                              int32_t read_idle_ms = 0, int32_t write_idle_ms = 0) {
  wire::ClientAuth login;
  login.set_username(user);
  login.set_password(password);
  login.set_net_read_timeout(read_idle_ms);
  login.set_net_write_timeout(write_idle_ms);
  return Frame(wire::Packet::CLIENTAUTHENTICATION, login);
}

inline std::string SubscribeFrame(const std::string& destination = "example") {
  return Frame(wire::Packet::SUBSCRIPTION, For<wire::Subscription>(destination));
}

inline std::string GetFrame(int64_t timeout, int32_t unit = 2) {
  auto get = For<wire::Get>();
  get.set_fetch_size(10);
  get.set_timeout(timeout);
  get.set_unit(unit);
  return Frame(wire::Packet::GET, get);
}

inline std::string AckFrame(int64_t batch_id) {
  auto ack = For<wire::BatchReference>();
  ack.set_batch_id(batch_id);
  return Frame(wire::Packet::CLIENTACK, ack);
}

// The message in a whole frame.
template <typename Message>
Message BodyOf(const std::string& frame) {
  wire::Packet packet;
  Message body;
  EXPECT_TRUE(frame.size() >= 4 && packet.ParseFromString(frame.substr(4)) &&
              body.ParseFromString(packet.body()));
  return body;
}

inline std::string ErrorIn(const std::string& frame) {
  const auto ack = BodyOf<wire::Ack>(frame);
  return fmt::format("{} {}", ack.error_code(), ack.error_message());
}

// A batch with one piece for each entry of `messages`.
inline Batch ToBatch(const wire::Messages& messages) {
  Batch batch{.id = messages.batch_id()};
  for (const std::string& entry : messages.messages()) {
    wire::Messages one;
    one.add_messages(entry);
    const auto piece = std::make_shared<std::string>(one.SerializeAsString());
    batch.pieces.emplace_back(*piece);
    batch.owners.push_back(piece);
  }
  return batch;
}

}  // namespace millrace::tcp
