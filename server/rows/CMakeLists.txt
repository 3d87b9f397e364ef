millrace_library(rows millrace_tsdb ${CCTZ_LIBRARY} OpenSSL::Crypto PkgConfig::DEFLATE simdjson::simdjson)

# The assembler embeds the tables. Their hash is on the command line so that compiler caches, which
# do not see that file, notice a change.
set(tables ${CMAKE_CURRENT_SOURCE_DIR}/charsets.bin)
file(SHA256 ${tables} hash)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
set_source_files_properties(charset_tables.cc PROPERTIES COMPILE_DEFINITIONS
                            "CHARSET_TABLES_PATH=\"${tables}\";CHARSET_TABLES_HASH=\"${hash}\"")
