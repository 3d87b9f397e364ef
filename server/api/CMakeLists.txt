millrace_library(api millrace_admin millrace_http)
target_compile_definitions(millrace_api PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
millrace_embed(api openapi.inc ${CMAKE_CURRENT_SOURCE_DIR}/openapi.json)
