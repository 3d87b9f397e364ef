millrace_library(coordinator millrace_proto ${ZOOKEEPER_LIBRARY} Threads::Threads)
# Without it, the C client declares no synchronous calls.
target_compile_definitions(millrace_coordinator PRIVATE THREADED)
