#include "server/output/pulsar/pulsar_wire.h"

#include <libdeflate.h>
#include <lz4.h>
#include <snappy.h>
#include <zstd.h>

#include <boost/crc.hpp>

#include "base/owned.h"
#include "proto/fields.h"

namespace millrace::output::pulsar {
namespace {

std::string Compress(Codec codec, std::string plain) {
  if (codec == Codec::kNone) return plain;
  // Snappy's worst case is the worst of the four.
  std::string packed(snappy::MaxCompressedLength(plain.size()) + 128, '\0');
  size_t size = 0;
  if (codec == Codec::kLz4) {
    size = LZ4_compress_default(plain.data(), packed.data(), static_cast<int>(plain.size()),
                                static_cast<int>(packed.size()));
  } else if (codec == Codec::kZlib) {
    const auto deflater = Own<libdeflate_free_compressor>(libdeflate_alloc_compressor(6));
    size = libdeflate_zlib_compress(deflater.get(), plain.data(), plain.size(), packed.data(),
                                    packed.size());
  } else if (codec == Codec::kZstd) {
    size = ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 3);
  } else {
    snappy::RawCompress(plain.data(), plain.size(), packed.data(), &size);
  }
  if (size == 0 || size > packed.size())
    Fail(ErrorKind::kUnavailable, "{} bytes could not be compressed", plain.size());
  packed.resize(size);
  return packed;
}

}  // namespace

Message& Message::Number(uint64_t field, uint64_t value) {
  AppendVarint(bytes_, field << 3);
  AppendVarint(bytes_, value);
  return *this;
}

Message& Message::Text(uint64_t field, std::string_view text) {
  AppendVarint(bytes_, field << 3 | 2);
  AppendVarint(bytes_, text.size());
  bytes_ += text;
  return *this;
}

uint64_t NumberIn(std::string_view message, uint64_t field, uint64_t otherwise) {
  for (Fields fields(message); fields.Next();) {
    if (fields.field() == field) otherwise = fields.number();
  }
  return otherwise;
}

std::string_view TextIn(std::string_view message, uint64_t field) {
  std::string_view text;
  for (Fields fields(message); fields.Next();) {
    if (fields.field() == field) text = fields.bytes();
  }
  return text;
}

std::string Frame(Type type, const Message& command, std::string_view rest) {
  const auto number = static_cast<uint64_t>(type);
  const std::string base = Message().Number(1, number).Text(number, command.bytes()).bytes();
  std::string frame =
      BigEndian(4 + base.size() + rest.size(), 4) + BigEndian(base.size(), 4) + base;
  frame += rest;
  return frame;
}

size_t Batch::SizeOf(const Record& record) {
  size_t size = record.body.size() + 64;
  for (const Header& header : record.headers) size += header.name.size() + header.value.size() + 12;
  return size;
}

void Batch::Add(const Record& record, uint64_t sequence) {
  enum : uint8_t { kProperty = 1, kPayloadSize = 3, kSequence = 8 };
  Message single;
  const auto add_property = [&single](std::string_view name, std::string_view value) {
    single.Text(kProperty, Message().Text(1, name).Text(2, value).bytes());
  };
  add_property("partitionNum", std::to_string(record.partition));
  for (const Header& header : record.headers) add_property(header.name, header.value);
  single.Number(kPayloadSize, record.body.size()).Number(kSequence, sequence);
  payload_.append(BigEndian(single.bytes().size(), 4)).append(single.bytes()).append(record.body);
  if (count_++ == 0) first_sequence_ = sequence;
}

std::string Batch::Seal(uint64_t producer_id, std::string_view producer_name, Codec codec) {
  using namespace std::chrono;
  const uint64_t count = std::exchange(count_, 0);
  const uint64_t last_sequence = first_sequence_ + count - 1;

  enum : uint8_t { kName = 1, kFirst, kTime, kCodec = 8, kPlainSize, kCount = 11, kLast = 24 };
  Message metadata;
  metadata.Text(kName, producer_name)
      .Number(kFirst, first_sequence_)
      .Number(kTime, duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count())
      .Number(kCodec, static_cast<uint64_t>(codec))
      .Number(kPlainSize, payload_.size())
      .Number(kCount, count)
      .Number(kLast, last_sequence);
  const std::string entry = BigEndian(metadata.bytes().size(), 4) + metadata.bytes() +
                            Compress(codec, std::exchange(payload_, {}));
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc32c;
  crc32c.process_bytes(entry.data(), entry.size());

  enum : uint8_t { kSendProducer = 1, kSendFirst, kSendCount, kSendLast = 6 };
  Message send;
  send.Number(kSendProducer, producer_id)
      .Number(kSendFirst, first_sequence_)
      .Number(kSendCount, count)
      .Number(kSendLast, last_sequence);
  constexpr const char* kChecksumFollows = "\x0e\x01";
  return Frame(Type::kSend, send, kChecksumFollows + BigEndian(crc32c.checksum(), 4) + entry);
}

}  // namespace millrace::output::pulsar
