#include "server/apply/rows/refused_row.h"

#include <algorithm>
#include <array>

namespace millrace::apply {

bool IsAboutValues(const mysql::ServerError& error) {
  constexpr std::array kOfValues = {
      1022, 1062, 1169, 1586, 1859,              // A duplicate key.
      1048, 1263, 3819, 4025,                    // NOT NULL, or a CHECK.
      1264, 1265, 1292, 1366, 1367, 1406,        // The column cannot hold the value.
      1300, 1977, 3854,                          // Nor can its character set.
      1118, 1301, 1526, 1591,                    // Too large a row or value; no partition for it.
      1365, 1411, 1441, 1690,                    // An expression fails on it.
      1416, 3037, 3643,                          // A geometry.
      3140, 3157,                                // A JSON document.
      3751, 3752, 3903, 3904, 3905, 3906, 3907,  // A functional index cannot hold it.
  };
  return std::ranges::count(kOfValues, error.code()) > 0;
}

}  // namespace millrace::apply
