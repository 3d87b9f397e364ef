#pragma once

#include "server/output/pulsar/pulsar_settings.h"

// These types encode and decode Pulsar's binary protocol, and do no I/O. Field numbers are those of
// its PulsarApi.proto. A producer uses them on its one thread.
namespace millrace::output::pulsar {

// A command's type is also the number of the field of BaseCommand that holds it.
enum class Type : uint8_t {
  kConnect = 2,
  kConnected = 3,
  kProducer = 5,
  kSend = 6,
  kSendReceipt = 7,
  kSendError = 8,
  kError = 14,
  kCloseProducer = 15,
  kProducerSuccess = 17,
  kPing = 18,
  kPong = 19,
  kPartitions = 21,
  kPartitionsResponse = 22,
  kLookup = 23,
  kLookupResponse = 24,
};

// Message builds a protobuf message, field by field. It is a plain value.
class Message {
 public:
  Message& Number(uint64_t field, uint64_t value);
  Message& Text(uint64_t field, std::string_view text);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// These return the last value of a field, and throw kCorrupt for a malformed message.
uint64_t NumberIn(std::string_view message, uint64_t field, uint64_t otherwise = 0);
std::string_view TextIn(std::string_view message, uint64_t field);

struct Command {
  Type type;
  std::string fields;

  uint64_t Number(uint64_t field, uint64_t otherwise = 0) const {
    return NumberIn(fields, field, otherwise);
  }
  std::string_view Text(uint64_t field) const { return TextIn(fields, field); }
};

// `rest` is what follows the command.
std::string Frame(Type type, const Message& command, std::string_view rest = {});

// Batch gathers records of one partition that Pulsar stores as one entry.
class Batch {
 public:
  // What a record and its properties add, at most.
  static size_t SizeOf(const Record& record);

  void Add(const Record& record, uint64_t sequence);
  // Returns the SEND frame, and empties the batch. Throws kUnavailable if compression fails.
  std::string Seal(uint64_t producer_id, std::string_view producer_name, Codec codec);

  size_t size() const { return payload_.size(); }

 private:
  std::string payload_;
  uint64_t first_sequence_ = 0;
  uint64_t count_ = 0;
};

}  // namespace millrace::output::pulsar
