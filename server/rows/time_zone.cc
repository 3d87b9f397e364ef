#include "server/rows/time_zone.h"

#include <cctz/time_zone.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace millrace::rows {
namespace {

using Instant = cctz::time_point<cctz::seconds>;

// Reads "+08:00", "+0800" or "+8", alone or after "GMT" or "UTC".
std::optional<int32_t> ParseOffset(std::string_view text) {
  if (text.starts_with("GMT") || text.starts_with("UTC")) text.remove_prefix(3);
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  const int sign = text.front() == '-' ? -1 : 1;
  text.remove_prefix(1);
  std::string_view minutes_text = "0";
  if (text.size() > 2) {
    minutes_text = text.substr(text.size() - 2);
    text.remove_suffix(text[text.size() - 3] == ':' ? 3 : 2);
  }
  const auto hours = ParseNumber<uint8_t>(text);
  const auto minutes = ParseNumber<uint8_t>(minutes_text);
  if (!hours || !minutes || *hours > 18 || *minutes > 59) return std::nullopt;
  return sign * (*hours * 3600 + *minutes * 60);
}

// cctz also takes paths and "localtime", which mean something else on each machine.
bool LoadPortable(const std::string& name, cctz::time_zone& zone) {
  return !name.starts_with('/') && name != "localtime" && cctz::load_time_zone(name, &zone);
}

// What TZ or /etc/localtime calls the process's zone.
std::string ConfiguredName() {
  const char* variable = std::getenv("TZ");
  std::string name = variable != nullptr ? variable : "/etc/localtime";
  if (name.starts_with(':')) name.erase(0, 1);
  if (name.starts_with('/')) {
    std::error_code not_a_link;
    const std::string target = std::filesystem::read_symlink(name, not_a_link);
    constexpr std::string_view kFolder = "zoneinfo/";
    for (const std::string& path : {name, target}) {
      const size_t at = path.rfind(kFolder);
      if (at != std::string::npos) return path.substr(at + kFolder.size());
    }
  }
  return name;
}

long LocalOffsetAt(time_t time) {
  tm local{};
  ::localtime_r(&time, &local);
  return local.tm_gmtoff;
}

}  // namespace

TimeZone TimeZone::Named(const std::string& name) {
  TimeZone result;
  if (const auto offset = ParseOffset(name)) {
    result.final_offset_ = *offset;
    return result;
  }
  cctz::time_zone zone;
  if (!LoadPortable(name, zone)) {
    Fail(ErrorKind::kInvalid,
         "the time zone '{}' is not known; give a name such as Asia/Shanghai (which needs the "
         "tzdata package) or an offset such as +08:00",
         name);
  }
  auto periods = std::make_shared<std::vector<Period>>();
  Instant since{};
  for (cctz::time_zone::civil_transition change; zone.next_transition(since, &change);) {
    const Instant end = zone.lookup(change.to).trans;
    if (end <= since || end.time_since_epoch().count() > UINT32_MAX) break;
    result.final_since_ = static_cast<uint32_t>(end.time_since_epoch().count());
    periods->push_back({result.final_since_, zone.lookup(since).offset});
    since = end;
  }
  result.final_offset_ = zone.lookup(since).offset;
  result.earlier_ = std::move(periods);
  return result;
}

std::string TimeZone::LocalName() {
  std::string name = ConfiguredName();
  if (cctz::time_zone zone; ParseOffset(name) || LoadPortable(name, zone)) return name;

  constexpr time_t kQuarterYear = 91 * 86400;
  ::tzset();
  const time_t now = std::time(nullptr);
  const long offset = LocalOffsetAt(now);
  for (int quarter = 1; quarter < 4; ++quarter) {
    if (LocalOffsetAt(now + quarter * kQuarterYear) != offset) {
      Fail(ErrorKind::kInvalid,
           "this process's time zone has daylight saving time but no name; set "
           "millrace.instance.timezone or TZ to a name such as Europe/Berlin");
    }
  }
  if (offset == 0) return "UTC";
  const long minutes = std::abs(offset) / 60;
  return fmt::format("{}{:02}:{:02}", offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

}  // namespace millrace::rows
