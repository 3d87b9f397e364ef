#include "server/output/rabbitmq/rabbit_channel.h"

#include <array>
#include <vector>

#include "base/byte_reader.h"

namespace millrace::output::rabbit {
namespace {

using namespace std::chrono_literals;

constexpr amqp_channel_t kConnection = 0;
constexpr amqp_channel_t kChannel = 1;
constexpr size_t kLargestFrame = size_t{64} * 1024;  // What a new decoder of rabbitmq-c takes.
constexpr size_t kFrameOverhead = 8;
constexpr std::chrono::seconds kLongestHeartbeat = 15s;

// The cast is safe, because rabbitmq-c does not change the bytes that it encodes.
amqp_bytes_t BytesOf(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}

amqp_table_entry_t TextField(std::string_view name, std::string_view text) {
  return {BytesOf(name), {AMQP_FIELD_KIND_UTF8, {.bytes = BytesOf(text)}}};
}

amqp_table_entry_t TrueField(std::string_view name) {
  return {BytesOf(name), {AMQP_FIELD_KIND_BOOLEAN, {.boolean = 1}}};
}

amqp_table_t TableOf(std::span<amqp_table_entry_t> fields) {
  return {static_cast<int>(fields.size()), fields.data()};
}

}  // namespace

Channel::Channel(const Settings& settings, const ProducerContext& context)
    : settings_(settings),
      context_(context),
      link_(settings, context.stop, [&] { context.on_wait("RabbitMQ does not answer"); }),
      scratch_(kLargestFrame, '\0'),
      frame_bytes_(kLargestFrame),
      heartbeat_(kLongestHeartbeat) {
  Greet();
  LogIn();
  Call(AMQP_CHANNEL_OPEN_METHOD, amqp_channel_open_t{});
  Declare();
  Call(AMQP_CONFIRM_SELECT_METHOD, amqp_confirm_select_t{});
}

// Unsent bytes are dropped, or they could land after the next connection's records.
Channel::~Channel() { link_.Abandon(); }

template <typename Method>
void Channel::Call(amqp_method_number_t id, Method method) {
  QueueMethod(id == AMQP_CONNECTION_OPEN_METHOD ? kConnection : kChannel, id, &method);
  Await(id + 1);  // For each method that is called here, AMQP gives its "OK" the next number.
}

void Channel::Greet() try {
  link_.Queue({"AMQP\0\0\x09\x01", 8});
  Await(AMQP_CONNECTION_START_METHOD);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kUnavailable) throw;
  Fail(ErrorKind::kUnavailable, "{}; check the port {}, and whether it needs amqps://",
       error.what(), settings_.port);
}

void Channel::LogIn() {
  std::array abilities = {TrueField("authentication_failure_close"), TrueField("basic.nack"),
                          TrueField("connection.blocked"), TrueField("publisher_confirms")};
  std::array properties = {
      TextField("product", "Millrace"),
      amqp_table_entry_t{BytesOf("capabilities"),
                         {AMQP_FIELD_KIND_TABLE, {.table = TableOf(abilities)}}}};
  const std::string login = '\0' + settings_.user + '\0' + settings_.password;
  amqp_connection_start_ok_t start{TableOf(properties), BytesOf("PLAIN"), BytesOf(login),
                                   BytesOf("en_US")};
  QueueMethod(kConnection, AMQP_CONNECTION_START_OK_METHOD, &start);
  amqp_connection_tune_t offer{};
  Await(AMQP_CONNECTION_TUNE_METHOD, [&](const amqp_method_t& method) {
    offer = *static_cast<const amqp_connection_tune_t*>(method.decoded);
  });
  // Zero stands for no limit.
  if (offer.frame_max != 0)
    frame_bytes_ = std::clamp<size_t>(offer.frame_max, AMQP_FRAME_MIN_SIZE, kLargestFrame);
  if (offer.heartbeat != 0)
    heartbeat_ = std::min(std::chrono::seconds(offer.heartbeat), kLongestHeartbeat);
  amqp_connection_tune_ok_t tune{kChannel, static_cast<uint32_t>(frame_bytes_),
                                 static_cast<uint16_t>(heartbeat_ / 1s)};
  QueueMethod(kConnection, AMQP_CONNECTION_TUNE_OK_METHOD, &tune);
  is_tuned_ = true;
  Call(AMQP_CONNECTION_OPEN_METHOD,
       amqp_connection_open_t{.virtual_host = BytesOf(settings_.virtual_host)});
}

void Channel::Declare() {
  const amqp_bytes_t queue = BytesOf(settings_.queue);
  const amqp_bytes_t exchange = BytesOf(settings_.exchange);
  if (queue.len > 0) {
    Call(AMQP_QUEUE_DECLARE_METHOD, amqp_queue_declare_t{.queue = queue, .durable = 1});
  }
  if (exchange.len == 0) return;
  const bool binds =
      queue.len > 0 && !settings_.exchange_type.empty() && !settings_.binding_key.empty();
  // A passive declaration only asks whether it exists.
  Call(AMQP_EXCHANGE_DECLARE_METHOD,
       amqp_exchange_declare_t{.exchange = exchange,
                               .type = BytesOf(settings_.exchange_type),
                               .passive = binds ? 0 : 1,
                               .durable = 1});
  if (!binds) return;
  Call(AMQP_QUEUE_BIND_METHOD,
       amqp_queue_bind_t{
           .queue = queue, .exchange = exchange, .routing_key = BytesOf(settings_.binding_key)});
}

void Channel::Publish(const Record& record) {
  amqp_basic_publish_t publish{.exchange = BytesOf(settings_.exchange),
                               .routing_key = BytesOf(record.topic),
                               .mandatory = 1};
  QueueMethod(kChannel, AMQP_BASIC_PUBLISH_METHOD, &publish);
  std::vector<amqp_table_entry_t> headers;
  headers.reserve(record.headers.size());
  for (const Header& header : record.headers)
    headers.push_back(TextField(header.name, header.value));
  amqp_basic_properties_t properties{
      ._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_HEADERS_FLAG |
                AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_PRIORITY_FLAG,
      .content_type = BytesOf("text/plain"),
      .headers = TableOf(headers),
      .delivery_mode = AMQP_DELIVERY_PERSISTENT};
  QueueFrame(AMQP_FRAME_HEADER, kChannel,
             BigEndian(AMQP_BASIC_CLASS, 2) + BigEndian(0, 2) + BigEndian(record.body.size(), 8),
             Encoded(amqp_encode_properties(AMQP_BASIC_CLASS, &properties,
                                            {scratch_.size(), scratch_.data()})));
  const size_t step = frame_bytes_ - kFrameOverhead;
  for (size_t at = 0; at < record.body.size(); at += step)
    QueueFrame(AMQP_FRAME_BODY, kChannel, "", record.body.substr(at, step));
}

void Channel::Poll(std::chrono::milliseconds wait, const Listener& listener) {
  if (is_tuned_ && Clock::now() - beat_at_ >= heartbeat_ / 2) {
    if (link_.queued_bytes() == 0) QueueFrame(AMQP_FRAME_HEARTBEAT, kConnection, "", "");
    beat_at_ = Clock::now();
  }
  std::string_view input = link_.Exchange(wait);
  if (!input.empty()) heard_at_ = Clock::now();
  if (Clock::now() - heard_at_ > 3 * heartbeat_)
    Fail(ErrorKind::kUnavailable, "RabbitMQ was silent for {} s", 3 * heartbeat_ / 1s);
  while (!input.empty()) {
    amqp_maybe_release_buffers(decoder_.get());
    amqp_frame_t frame{};
    const int used = amqp_handle_input(decoder_.get(), BytesOf(input), &frame);
    if (used < 0) Fail(ErrorKind::kUnavailable, "what RabbitMQ sent is not AMQP 0-9-1");
    input.remove_prefix(static_cast<size_t>(used));
    if (frame.frame_type == AMQP_FRAME_METHOD) OnMethod(frame.payload.method, listener);
  }
}

void Channel::Await(amqp_method_number_t answer, const Listener& listener) {
  for (bool has_come = false; !has_come;) {
    context_.on_wait("RabbitMQ does not answer");
    Poll(100ms, [&](const amqp_method_t& method) {
      if (method.id != answer)
        Fail(ErrorKind::kUnavailable, "RabbitMQ sent another method than {}",
             amqp_method_name(answer));
      has_come = true;
      if (listener) listener(method);
    });
  }
}

void Channel::OnMethod(const amqp_method_t& method, const Listener& listener) {
  switch (method.id) {
    case AMQP_CONNECTION_CLOSE_METHOD:
      throw Closed(fmt::format(
          "RabbitMQ has closed the connection: {}",
          ViewOf(static_cast<const amqp_connection_close_t*>(method.decoded)->reply_text)));
    case AMQP_CHANNEL_CLOSE_METHOD:
      throw Closed(fmt::format(
          "RabbitMQ has closed the channel: {}",
          ViewOf(static_cast<const amqp_channel_close_t*>(method.decoded)->reply_text)));
    case AMQP_CONNECTION_BLOCKED_METHOD:
      alarm_ = fmt::format(
          "RabbitMQ blocks publishers: {}",
          ViewOf(static_cast<const amqp_connection_blocked_t*>(method.decoded)->reason));
      return;
    case AMQP_CONNECTION_UNBLOCKED_METHOD:
      return alarm_.clear();
    default:
      listener(method);
  }
}

void Channel::QueueMethod(amqp_channel_t channel, amqp_method_number_t id, void* method) {
  QueueFrame(AMQP_FRAME_METHOD, channel, BigEndian(id, 4),
             Encoded(amqp_encode_method(id, method, {scratch_.size(), scratch_.data()})));
}

void Channel::QueueFrame(uint8_t type, amqp_channel_t channel, std::string_view head,
                         std::string_view rest) {
  link_.Queue(BigEndian(type, 1) + BigEndian(channel, 2) + BigEndian(head.size() + rest.size(), 4));
  link_.Queue(head);
  link_.Queue(rest);
  link_.Queue(BigEndian(AMQP_FRAME_END, 1));
}

std::string_view Channel::Encoded(int size) const {
  if (size < 0)
    Fail(ErrorKind::kInvalid, "a rabbitmq.* value does not fit AMQP: {}", amqp_error_string2(size));
  return {scratch_.data(), static_cast<size_t>(size)};
}

}  // namespace millrace::output::rabbit
