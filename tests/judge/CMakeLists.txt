add_executable(schema_judge schema_judge.cc)
target_link_libraries(schema_judge PRIVATE millrace_tsdb)
target_compile_options(schema_judge PRIVATE -O0)
