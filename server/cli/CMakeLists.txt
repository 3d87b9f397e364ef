millrace_library(cli millrace_admin millrace_cluster millrace_apply millrace_monitor)
target_link_libraries(millrace_cli PRIVATE CLI11::CLI11)
target_compile_definitions(millrace_cli PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")
