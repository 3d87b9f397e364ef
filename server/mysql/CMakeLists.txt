millrace_library(mysql millrace_config millrace_tsdb ${MYSQLCPPCONN_LIBRARY})
