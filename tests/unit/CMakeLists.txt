# Makes the suite unit_<name> from the .cc files in the folder <name>.
function(millrace_unit_suite name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_executable(unit_${name} ${sources})
  target_link_libraries(unit_${name} PRIVATE millrace_${name} millrace_test_support GTest::gmock
                                             GTest::gtest_main ${ARGN})
  # Optimising test code would only slow the build.
  target_compile_options(unit_${name} PRIVATE -O0)
  add_test(NAME unit_${name} COMMAND unit_${name} --gtest_brief=1)
  set_tests_properties(unit_${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

millrace_unit_suite(proto)
millrace_unit_suite(tsdb)
millrace_unit_suite(coordinator)
# Its simulation spends most of its time in test code.
target_compile_options(unit_coordinator PRIVATE -O1)
millrace_unit_suite(config)
millrace_unit_suite(filter)
millrace_unit_suite(rows)
millrace_unit_suite(binlog)
millrace_unit_suite(encode millrace_entry_pb)
millrace_unit_suite(history)
millrace_unit_suite(stream)
millrace_unit_suite(failover)
millrace_unit_suite(tcp)
millrace_unit_suite(apply)
millrace_unit_suite(cluster)
millrace_unit_suite(client millrace_entry_pb)
