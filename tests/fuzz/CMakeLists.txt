# Each file <library>/<parser>.cc is a libFuzzer target for a parser of millrace_<library>, with
# its seed inputs in <library>/<parser>/. ctest makes a short run from a fixed seed.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cc)
foreach(source ${targets})
  cmake_path(GET source PARENT_PATH library)
  cmake_path(GET source STEM parser)
  if(NOT library IN_LIST MILLRACE_FUZZED_LIBRARIES)
    message(FATAL_ERROR "add ${library} to MILLRACE_FUZZED_LIBRARIES, or ${source} runs blind")
  endif()
  add_executable(fuzz_${parser} ${source})
  target_link_libraries(fuzz_${parser} PRIVATE millrace_${library})
  target_link_options(fuzz_${parser} PRIVATE -fsanitize=fuzzer)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${parser})
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME fuzz_${parser} COMMAND fuzz_${parser} -seed=1 -runs=20000 -max_total_time=20
                                       ${corpus} ${CMAKE_CURRENT_SOURCE_DIR}/${library}/${parser})
  set_tests_properties(fuzz_${parser} PROPERTIES LABELS fuzz)
endforeach()
