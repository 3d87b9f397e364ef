find_package(GTest REQUIRED)

add_library(millrace_test_support INTERFACE)
target_compile_definitions(millrace_test_support
                           INTERFACE MILLRACE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_subdirectory(unit)
add_subdirectory(e2e)
add_subdirectory(bench)
add_subdirectory(guard)
add_subdirectory(judge)
if(MILLRACE_SANITIZE)
  add_subdirectory(fuzz)
endif()

add_library(tsan_support OBJECT EXCLUDE_FROM_ALL support/tsan_support.cc)
if(MILLRACE_TSAN)
  target_link_libraries(millrace PRIVATE tsan_support)
endif()
