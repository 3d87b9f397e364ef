#pragma once

#include <span>
#include <string_view>

#include "server/api/call.h"

namespace millrace::api {

// A Route gives an operation its method and path.
struct Route {
  std::string_view method;
  std::string_view path;  // Below /api/v1. A part in braces stands for any name.
  Json (*operation)(Call&);
  std::string_view members;  // All that the body or the query may have, between blanks.
  bool only_reads = method == "GET";
};

std::span<const Route> AllRoutes();

}  // namespace millrace::api
