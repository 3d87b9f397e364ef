add_executable(bench_drain drain.cc)
target_link_libraries(bench_drain PRIVATE millrace_packet_pb millrace_entry_pb)
set_target_properties(bench_drain PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(bench_consume consume.cc)
target_link_libraries(bench_consume PRIVATE millrace::client)
set_target_properties(bench_consume PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_executable(bench_dump dump.cc)
target_link_libraries(bench_dump PRIVATE millrace_source)
set_target_properties(bench_dump PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
