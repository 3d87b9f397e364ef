millrace_library(mysql millrace_binlog millrace_config millrace_tsdb ${MYSQLCPPCONN_LIBRARY})
