// Input: a byte that picks the kind of rows event, the size of a table map in two bytes, the map's
// body and the event's. The definition is the one that the map's metadata gives.

#include <cstdlib>

#include "base/byte_reader.h"
#include "server/rows/charset_decoder.h"
#include "server/rows/row_reader.h"

namespace millrace::rows {
namespace {

void Decode(ByteReader in) {
  const uint8_t kind = in.U8();
  const RowsFormat format{.operation = static_cast<RowOperation>((kind & 3) % 3),
                          .has_extra_data = (kind & 4) != 0,
                          .partial_json = (kind & 8) != 0};
  // A copy, so that a read past its end is seen.
  const std::string_view map_body = in.Bytes(in.U16());
  const std::vector<char> copy(map_body.begin(), map_body.end());
  TableMapHead map = ParseTableMapHead({copy.data(), copy.size()});
  map.of_mariadb = (kind & 16) != 0;
  const std::optional<tsdb::Table> table = TableFromMetadata(map);
  if (!table) return;

  const RowLayout layout(map, *table, TimeZone::Named("-12:00"),
                         [](std::string_view column) { return column.size() != 3; });
  RowReader reader;
  reader.Start(layout, format, in.rest());
  for (size_t rows = 0; reader.Next(); ++rows) {
    if (rows > in.remaining()) std::abort();
    for (const std::span<const Cell> image : {reader.before(), reader.after()}) {
      for (const Cell& cell : image) {
        if (cell.column >= layout.columns().size() || !IsUtf8(cell.text)) std::abort();
      }
    }
  }
}

}  // namespace
}  // namespace millrace::rows

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using millrace::ErrorKind;
  try {
    millrace::rows::Decode(millrace::ByteReader({reinterpret_cast<const char*>(data), size}));
  } catch (const millrace::Error& error) {
    if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kRefused) std::abort();
  }
  return 0;
}
