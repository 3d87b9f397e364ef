#pragma once

#include "coordinator/destination_record.h"
#include "tests/support/expect_error.h"

namespace millrace::coordinator {

// Matches a callable that throws `kind` with the cause kDamaged, and with `part` in its text.
inline auto FailsAsDamaged(ErrorKind kind, const std::string& part) {
  return ::testing::AllOf(testing::Fails(kind, part), testing::Fails(Cause::kDamaged, part));
}

inline Cursor CursorAt(uint64_t offset) { return {{.file = "b.000001", .offset = offset}}; }

// What version-1/meta.dat holds.
inline DestinationRecord Version1Record() {
  const std::string uuid = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
  const auto after = [&uuid](uint32_t number) {
    return Position{.gtids = GtidSet::Parse(uuid + ":1-" + std::to_string(number)),
                    .server_uuid = uuid,
                    .file = "b.000002",
                    .offset = number * uint64_t{100},
                    .file_created = 1'700'000'000,
                    .timestamp = 1'700'000'000 + number,
                    .server_id = 7};
  };
  DestinationRecord record{Cursor{after(2), "first"}, "Asia/Shanghai", 3};
  record.consumers[-2].subscribed = false;
  record.consumers[1001] = {R"(商店\..*)", true,
                            Cursor{after(5), "second", after(7), after(9).gtids}};
  return record;
}

inline std::string Replaced(std::string text, const std::string& part, const std::string& with) {
  return text.replace(text.find(part), part.size(), with);
}

}  // namespace millrace::coordinator
