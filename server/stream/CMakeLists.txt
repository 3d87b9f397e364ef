millrace_library(stream millrace_source millrace_encode spdlog::spdlog)
