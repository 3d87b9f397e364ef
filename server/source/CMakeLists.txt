millrace_library(source millrace_binlog millrace_config millrace_net ${MYSQLCPPCONN_LIBRARY})
