#include "server/apply/rows/time_zones.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/sql_text.h"
#include "base/text.h"

namespace millrace::apply {

const std::vector<std::string>& TimeZones::All() {
  static const std::vector<std::string> kAll = [] {
    constexpr int kFarthestMinutes = 14 * 60;
    constexpr size_t kNameField = 2;
    std::vector<std::string> zones = {std::string(kUtc), "@@GLOBAL.time_zone", "'SYSTEM'"};
    std::set<int> taken = {0};
    for (const int step : {60, 15, 1}) {
      for (int minutes = step; minutes <= kFarthestMinutes; minutes += step) {
        if (!taken.insert(minutes).second) continue;
        for (const char sign : {'+', '-'})
          zones.push_back(fmt::format("'{}{:02}:{:02}'", sign, minutes / 60, minutes % 60));
      }
    }
    // One row's times may lie on both sides of a change to summer time.
    std::ifstream names("/usr/share/zoneinfo/zone1970.tab");
    for (std::string line; std::getline(names, line);) {
      const std::vector<std::string_view> fields = SplitList(line, '\t');
      if (!line.starts_with('#') && fields.size() > kNameField)
        zones.push_back(QuoteText(fields[kNameField]));
    }
    return zones;
  }();
  return kAll;
}

std::vector<std::string> TimeZones::Recent(uint64_t table_id) {
  const MutexLock lock(mutex_);
  const auto found = recent_.find(table_id);
  return found == recent_.end() ? std::vector{std::string(kUtc)} : found->second;
}

void TimeZones::Remember(uint64_t table_id, const std::string& zone) {
  constexpr size_t kMostKept = 8;
  const MutexLock lock(mutex_);
  std::vector<std::string>& zones = recent_[table_id];
  std::erase(zones, zone);
  zones.insert(zones.begin(), zone);
  zones.resize(std::min(zones.size(), kMostKept));
}

}  // namespace millrace::apply
