millrace_library(load millrace_source spdlog::spdlog)
