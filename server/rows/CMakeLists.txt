millrace_library(rows millrace_tsdb ${CCTZ_LIBRARY})
