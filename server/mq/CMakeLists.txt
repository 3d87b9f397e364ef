millrace_library(mq millrace_stream)
