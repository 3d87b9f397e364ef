find_package(GTest REQUIRED)

add_library(millrace_test_support INTERFACE)
target_compile_definitions(millrace_test_support
                           INTERFACE MILLRACE_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

add_subdirectory(unit)
if(MILLRACE_SANITIZE)
  add_subdirectory(fuzz)
endif()
