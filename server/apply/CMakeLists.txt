millrace_library(apply millrace_client millrace_source spdlog::spdlog)
