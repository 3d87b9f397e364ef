// Usage: bench_drain PORT ROWS [tally|latency]
// Consumes ROWS rows of the destination "example". It walks the wire bytes in place, so that the
// server sets the pace and not the client. Without a mode, the rows must be those of `orders` with
// the ids 1 to ROWS, in order. `tally` takes any rows, and prints the numbers of tally.py.
// `latency` gets eagerly, and prints each row's delay.

#include <arpa/inet.h>
#include <google/protobuf/io/coded_stream.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "proto/entry.pb.h"
#include "proto/packet.pb.h"

namespace millrace::bench {
namespace {

using wire::Packet;

constexpr int kColumns = 10;  // Of the table in workloads.py, which starts with id and sku.
constexpr int kFetchKibibytes = 1024;
constexpr int kGetTimeoutMs = 5;
constexpr int kEagerTimeoutMs = 1000;
constexpr int kMilliseconds = 2;
constexpr auto kPatience = std::chrono::seconds(120);

enum class Mode : uint8_t { kOrders, kTally, kLatency };

void Require(bool condition, const char* problem) {
  if (!condition) throw std::runtime_error(problem);
}

// Steps through the fields of a message that has only varints and length-delimited fields.
class Fields {
 public:
  explicit Fields(std::string_view message)
      : message_(message),
        in_(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size())) {}

  // Moves to the next field with this number. False if there is none.
  bool Next(uint32_t number) {
    while (const uint32_t tag = in_.ReadTag()) {
      Require(in_.ReadVarint64(&integer_), "a field is cut short");
      if ((tag & 7) == 2) {
        bytes_ = message_.substr(in_.CurrentPosition(), integer_);
        Require(in_.Skip(static_cast<int>(integer_)), "a field is cut short");
      }
      if (tag >> 3 == number) return true;
    }
    return false;
  }

  Fields& Seek(uint32_t number) {
    Require(Next(number), "a field is missing");
    return *this;
  }

  uint64_t integer() const { return integer_; }
  std::string_view bytes() const { return bytes_; }

 private:
  std::string_view message_;
  google::protobuf::io::CodedInputStream in_;
  uint64_t integer_ = 0;
  std::string_view bytes_;
};

class Connection {
 public:
  explicit Connection(uint16_t port) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    Require(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
            "cannot connect");
    const int on = 1;
    setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(socket_); }

  void Send(Packet::Type type, const google::protobuf::Message& body) const {
    Packet packet;
    packet.set_type(type);
    packet.set_body(body.SerializeAsString());
    const uint32_t size = htonl(packet.ByteSizeLong());
    std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
    packet.AppendToString(&frame);
    Require(send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame),
            "cannot send");
  }

  // Returns the body of the next packet, which is valid until the next call.
  std::string_view Receive(Packet::Type type) {
    uint32_t size = 0;
    Read(&size, sizeof size);
    frame_.resize(ntohl(size));
    Read(frame_.data(), frame_.size());
    Fields packet(frame_);
    const uint64_t found = packet.Seek(Packet::kTypeFieldNumber).integer();
    const std::string_view body = packet.Next(Packet::kBodyFieldNumber) ? packet.bytes() : "";
    if (found == Packet::ACK) {
      wire::Ack ack;
      Require(ack.ParseFromString(std::string(body)), "an ACK is malformed");
      Require(ack.error_code() == 0, ack.error_message().c_str());
    }
    Require(found == static_cast<uint64_t>(type), "a packet has an unexpected type");
    return body;
  }

 private:
  void Read(void* data, size_t size) const {
    Require(recv(socket_, data, size, MSG_WAITALL) == static_cast<ssize_t>(size),
            "the server closed the connection");
  }

  int socket_;
  std::string frame_;
};

void CheckRow(std::string_view row, uint64_t id) {
  Fields columns(row);
  const auto next_is = [&columns](std::string_view name, const std::string& value) {
    Fields column(columns.Seek(wire::RowData::kAfterColumnsFieldNumber).bytes());
    return column.Seek(wire::Column::kNameFieldNumber).bytes() == name &&
           column.Seek(wire::Column::kValueFieldNumber).bytes() == value;
  };
  const std::string text = std::to_string(id);
  Require(next_is("id", text), "a row is missing, repeated or out of order");
  Require(next_is("sku", "sku-" + text), "a row has a wrong value");
  int count = 2;
  while (columns.Next(wire::RowData::kAfterColumnsFieldNumber)) ++count;
  Require(count == kColumns, "a row has the wrong number of columns");
}

// Each row of the table `beats` holds the time when it was written, in microseconds.
void PrintDelay(std::string_view row) {
  Fields column(Fields(row).Seek(wire::RowData::kAfterColumnsFieldNumber).bytes());
  const std::chrono::microseconds written(
      std::stoll(std::string(column.Seek(wire::Column::kValueFieldNumber).bytes())));
  const auto delay = std::chrono::system_clock::now().time_since_epoch() - written;
  std::cout << std::chrono::duration<double>(delay).count() << '\n';
}

// Returns the id of the last row so far.
uint64_t CheckEntry(std::string_view bytes, uint64_t last_id) {
  Fields entry(bytes);
  Fields header(entry.Seek(wire::Entry::kHeaderFieldNumber).bytes());
  if (entry.Seek(wire::Entry::kEntryTypeFieldNumber).integer() != wire::ROWDATA) return last_id;
  Fields change(entry.Seek(wire::Entry::kStoreValueFieldNumber).bytes());
  const bool is_beat = header.Seek(wire::Header::kTableNameFieldNumber).bytes() == "beats";
  while (change.Next(wire::RowChange::kRowDatasFieldNumber))
    is_beat ? PrintDelay(change.bytes()) : CheckRow(change.bytes(), ++last_id);
  return last_id;
}

struct Tally {
  uint64_t inserts = 0;
  uint64_t updates = 0;
  uint64_t deletes = 0;
  uint64_t columns = 0;
  uint64_t digest = 0;

  uint64_t rows() const { return inserts + updates + deletes; }

  void Add(uint64_t type, std::string_view row) {
    Require(type >= wire::INSERT && type <= wire::DELETE, "a row has an unexpected type");
    ++(type == wire::INSERT ? inserts : type == wire::UPDATE ? updates : deletes);
    const uint32_t image = type == wire::DELETE ? wire::RowData::kBeforeColumnsFieldNumber
                                                : wire::RowData::kAfterColumnsFieldNumber;
    Fields all(row);
    Fields first(all.Seek(image).bytes());
    Require(first.Seek(wire::Column::kNameFieldNumber).bytes() == "id", "a column is misnamed");
    const std::string_view text = first.Seek(wire::Column::kValueFieldNumber).bytes();
    uint64_t key = 0;
    Require(std::from_chars(text.begin(), text.end(), key).ec == std::errc(), "a key is no number");
    digest = digest * 1000003 + key * 4 + type;
    ++columns;
    while (all.Next(image)) ++columns;
  }
};

void TallyEntry(std::string_view bytes, Mode mode, Tally& tally) {
  Fields entry(bytes);
  if (entry.Seek(wire::Entry::kEntryTypeFieldNumber).integer() != wire::ROWDATA) return;
  Fields change(entry.Seek(wire::Entry::kStoreValueFieldNumber).bytes());
  const uint64_t type = change.Seek(wire::RowChange::kEventTypeFieldNumber).integer();
  while (change.Next(wire::RowChange::kRowDatasFieldNumber)) {
    if (mode == Mode::kLatency) PrintDelay(change.bytes());
    tally.Add(type, change.bytes());
  }
}

template <typename Request>
Request NewRequest() {
  Request request;
  request.set_destination("example");
  request.set_client_id("1001");
  return request;
}

void Drain(uint16_t port, uint64_t rows, Mode mode) {
  Connection server(port);
  server.Receive(Packet::HANDSHAKE);
  server.Send(Packet::CLIENTAUTHENTICATION, wire::ClientAuth());
  server.Receive(Packet::ACK);
  server.Send(Packet::SUBSCRIPTION, NewRequest<wire::Subscription>());
  server.Receive(Packet::ACK);

  auto get = NewRequest<wire::Get>();
  get.set_fetch_size(kFetchKibibytes);
  get.set_timeout(mode == Mode::kLatency ? kEagerTimeoutMs : kGetTimeoutMs);
  if (mode == Mode::kLatency) get.set_eager(true);
  get.set_unit(kMilliseconds);
  auto ack = NewRequest<wire::BatchReference>();
  auto last_batch = std::chrono::steady_clock::now();
  uint64_t last_id = 0;
  Tally tally;
  while (last_id + tally.rows() < rows) {
    server.Send(Packet::GET, get);
    Fields batch(server.Receive(Packet::MESSAGES));
    ack.set_batch_id(
        static_cast<int64_t>(batch.Seek(wire::Messages::kBatchIdFieldNumber).integer()));
    if (ack.batch_id() == -1) {
      Require(std::chrono::steady_clock::now() - last_batch < kPatience, "no more rows come");
      continue;
    }
    while (batch.Next(wire::Messages::kMessagesFieldNumber)) {
      if (mode == Mode::kOrders) {
        last_id = CheckEntry(batch.bytes(), last_id);
      } else {
        TallyEntry(batch.bytes(), mode, tally);
      }
    }
    server.Send(Packet::CLIENTACK, ack);
    last_batch = std::chrono::steady_clock::now();
  }
  Require(last_id + tally.rows() == rows, "too many rows came");
  if (mode != Mode::kTally) return;
  std::cout << tally.inserts << ' ' << tally.updates << ' ' << tally.deletes << ' ' << tally.columns
            << ' ' << tally.digest << '\n';
}

Mode ParseMode(std::string_view name) {
  Require(name == "tally" || name == "latency", "the mode is neither tally nor latency");
  return name == "tally" ? Mode::kTally : Mode::kLatency;
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  try {
    millrace::bench::Require(argc == 3 || argc == 4,
                             "usage: bench_drain PORT ROWS [tally|latency]");
    millrace::bench::Drain(
        static_cast<uint16_t>(std::stoi(argv[1])), std::stoull(argv[2]),
        argc == 4 ? millrace::bench::ParseMode(argv[3]) : millrace::bench::Mode::kOrders);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "bench_drain: " << error.what() << '\n';
    return 1;
  }
}
