cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX)

option(MILLRACE_TESTS "Build the tests and benchmarks" ON)
option(MILLRACE_SANITIZE "Build with ASan and UBSan, and build the fuzzers (needs clang)" OFF)
option(MILLRACE_TSAN "Build with TSan (needs clang)" OFF)

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Library.cmake)

add_subdirectory(base)
add_subdirectory(net)
add_subdirectory(proto)
add_subdirectory(tsdb)
add_subdirectory(coordinator)
add_subdirectory(client)
add_subdirectory(server)
include(cmake/Install.cmake)

if(MILLRACE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
