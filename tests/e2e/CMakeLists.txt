# The remaining arguments go to add_test.
function(millrace_e2e_suite name file timeout)
  add_test(NAME ${name} ${ARGN} COMMAND setpriv --pdeathsig KILL
                                        ${PROJECT_SOURCE_DIR}/scripts/pytest --quiet ${file})
  set_tests_properties(${name} PROPERTIES LABELS e2e TIMEOUT ${timeout} ENVIRONMENT
                                          MILLRACE_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# test_<topic>.py is the suite e2e_<topic>. manual_<topic>.py only runs under `ctest -C manual`.
file(GLOB files CONFIGURE_DEPENDS test_*.py manual_*.py)
foreach(file ${files})
  cmake_path(GET file STEM stem)
  if(stem MATCHES "^test_(.*)")
    millrace_e2e_suite(e2e_${CMAKE_MATCH_1} ${file} 900)
  else()
    millrace_e2e_suite(${stem} ${file} 3600 CONFIGURATIONS manual)
  endif()
endforeach()
