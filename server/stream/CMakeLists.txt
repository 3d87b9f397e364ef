millrace_library(stream millrace_history millrace_encode millrace_load spdlog::spdlog)
