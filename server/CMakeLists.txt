foreach(stage config filter rows binlog source encode stream tcp destination cli)
  add_subdirectory(${stage})
endforeach()
