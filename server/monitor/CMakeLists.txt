millrace_library(monitor millrace_api)
target_compile_definitions(millrace_monitor PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
file(GLOB console CONFIGURE_DEPENDS console/*.html console/*.css console/*.js)
millrace_embed(monitor console_files.inc ${console})
