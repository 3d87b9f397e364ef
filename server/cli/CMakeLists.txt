millrace_library(cli millrace_destination CLI11::CLI11)
