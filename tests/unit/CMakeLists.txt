# The .cc files of each folder <name> make the suite unit_<name>, which tests millrace_<name>.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cc)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH name)
  if(NOT TARGET unit_${name})
    add_executable(unit_${name})
    target_link_libraries(unit_${name} PRIVATE millrace_${name} millrace_entry_pb millrace_packet_pb
                                               millrace_test_support GTest::gmock GTest::gtest_main)
    # Optimising test code would only slow the build.
    target_compile_options(unit_${name} PRIVATE -O0)
    add_test(NAME unit_${name} COMMAND unit_${name} --gtest_brief=1)
    set_tests_properties(unit_${name} PROPERTIES LABELS unit TIMEOUT 300)
  endif()
  target_sources(unit_${name} PRIVATE ${source})
endforeach()

# Its simulation spends most of its time in test code.
target_compile_options(unit_coordinator PRIVATE -O1)
