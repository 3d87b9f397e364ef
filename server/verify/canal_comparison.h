#pragma once

#include <functional>
#include <map>
#include <string>

#include "client/options.h"

namespace millrace::verify {

// A CanalComparison tells how the rows that Millrace has delivered differ from Canal's.
struct CanalComparison {
  struct Occurrences {
    std::string first;  // As FILE:OFFSET.
    uint64_t rows = 0;
  };

  uint64_t rows = 0;  // That both have delivered.
  // By description, such as "shop.orders.price: differs".
  std::map<std::string, Occurrences> differences;
};

// Consumes from both servers, each on a thread of its own, until it has compared `most_rows` or
// `should_stop` says so. Throws what has stopped either consumer.
CanalComparison CompareWithCanal(const client::Options& canal, const client::Options& millrace,
                                 uint64_t most_rows, const std::function<bool()>& should_stop);

}  // namespace millrace::verify
