#include <cstdint>
#include <cstdlib>

#include "client/assembler.h"
#include "proto/fields.h"

namespace millrace::client {
namespace {

template <typename Value>
void TryAs(const Column& column, Value (Column::*read)() const) {
  try {
    (column.*read)();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalid) std::abort();
  }
}

void ReadChange(const Change& change) {
  change.entry().Props();
  for (const std::span<const Column> image : {change.before(), change.after()}) {
    for (const Column& column : image) {
      TryAs(column, &Column::AsInt64);
      TryAs(column, &Column::AsDouble);
      TryAs(column, &Column::AsDecimal);
      TryAs(column, &Column::AsBytes);
      TryAs(column, &Column::EnumLabel);
      TryAs(column, &Column::SetLabels);
    }
  }
}

// Each entry is a batch. Once all units are done, only an open transaction may hold back an ack.
void Consume(std::string_view messages, const Options& options) {
  Assembler assembler(options, options.exact);
  std::vector<Unit> units;
  int64_t id = 0;
  for (Fields in(messages); in.Next();) assembler.Add({++id, nullptr, {in.bytes()}}, units);
  while (assembler.TakeAck(units.size())) continue;
  if (assembler.has_unacked() && !assembler.in_transaction()) std::abort();
  for (const Unit& unit : units) {
    PrimaryKeysOf(unit);
    unit.ForEachChange(ReadChange);
  }
}

}  // namespace
}  // namespace millrace::client

// The input is the body of a MESSAGES packet, and its length picks the options.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace millrace::client;
  try {
    Consume(
        {reinterpret_cast<const char*>(data), size},
        {.exact = size % 4 == 3, .order = size % 4 == 2 ? Order::kRowKey : Order::kTransaction});
  } catch (const millrace::Error& error) {
    if (error.kind() == millrace::ErrorKind::kInvalid) std::abort();
  }
  return 0;
}
