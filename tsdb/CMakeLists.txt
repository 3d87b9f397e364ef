millrace_library(tsdb millrace_proto SQLite::SQLite3)
