millrace_library(base fmt::fmt OpenSSL::Crypto Threads::Threads $<BUILD_INTERFACE:spdlog::spdlog>)
# This file alone logs. As an object of its own, it does not make the client's users link spdlog.
set_source_files_properties(retry.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
