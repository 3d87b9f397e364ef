foreach(stage filter rows binlog config mysql source history failover snapshot format stream apply
              verify output tcp destination cluster admin http api monitor cli)
  add_subdirectory(${stage})
endforeach()

add_executable(millrace main.cc)
target_link_libraries(millrace PRIVATE millrace_cli)
set_target_properties(millrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
