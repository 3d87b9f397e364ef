set(MILLRACE_FUZZED_LIBRARIES base proto tsdb client filter rows binlog config format tcp)

# Makes the library millrace_<name> from the .cc files of the current folder and its subfolders.
# The remaining arguments are what it links.
function(millrace_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/client/examples/")
  add_library(millrace_${name} STATIC ${sources})
  target_include_directories(millrace_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(millrace_${name} PUBLIC ${ARGN})
  # Every row passes through these. In a unity build, g++ would use up its inlining budget on the rest.
  if(name MATCHES "^(rows|binlog|format|stream|output)$" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_compile_options(millrace_${name} PRIVATE --param=inline-unit-growth=200
                                                    --param=max-inline-insns-auto=30)
  endif()
  # Optimising and tracing coverage triple the time to compile. So only the libraries that the
  # fuzzers reach get both, and the election is optimised for its simulation.
  if(MILLRACE_SANITIZE AND name IN_LIST MILLRACE_FUZZED_LIBRARIES)
    target_compile_options(millrace_${name} PRIVATE -O1 -fsanitize=fuzzer-no-link)
  elseif(MILLRACE_SANITIZE AND name STREQUAL "coordinator")
    target_compile_options(millrace_${name} PRIVATE -O1)
  endif()
endfunction()

# Lets the library millrace_<name> include `header`, which lists the remaining arguments, all text
# files, as {"name", "content"} pairs.
function(millrace_embed name header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(pairs "")
  foreach(path ${ARGN})
    cmake_path(GET path FILENAME file)
    file(READ ${path} text)
    string(APPEND pairs "{\"${file}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT "@pairs@")
  target_include_directories(millrace_${name} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
