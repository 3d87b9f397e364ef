millrace_library(client millrace_coordinator millrace_net millrace_packet_pb)
add_library(millrace::client ALIAS millrace_client)

# Here only for the linter. The suite e2e_client builds them against the installed package.
if(MILLRACE_SANITIZE)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/millrace)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/include/millrace/client SYMBOLIC)
  include_directories(${PROJECT_BINARY_DIR}/include)
  add_subdirectory(examples)
endif()
