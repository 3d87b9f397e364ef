millrace_library(stream millrace_history millrace_encode spdlog::spdlog)
