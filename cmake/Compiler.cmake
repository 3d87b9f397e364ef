set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# Headers take most of a file's time, so each target is compiled, and linted, as one unit. Private
# names must therefore differ within a folder.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, all clones share the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # False alarms of g++ 12 inside Asio and std::string, and in the files of a unity build.
  add_compile_options(-Wno-mismatched-new-delete -Wno-restrict -Wno-subobject-linkage)
else()
  add_compile_options(-Wthread-safety -Wthread-safety-beta)
  # clang mangles some of fmt's names differently from the g++ that built the library.
  add_compile_definitions(FMT_HEADER_ONLY)
endif()
# Asio 1.74 does not recognise clang's standard coroutines by itself.
add_compile_definitions(BOOST_ASIO_HAS_CO_AWAIT BOOST_ASIO_HAS_STD_COROUTINE
                        BOOST_ASIO_HAS_STD_INVOKE_RESULT)

if(MILLRACE_SANITIZE)
  add_compile_options(-gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
                      -D_GLIBCXX_ASSERTIONS)
  # This check opens a pipe, so it raises a false alarm in the test that uses up all descriptors.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=address,undefined)
endif()
if(MILLRACE_TSAN)
  add_compile_options(-gline-tables-only -fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()
