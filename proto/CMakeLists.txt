millrace_library(proto millrace_base nlohmann_json::nlohmann_json)

# The generated classes, as "proto/packet.pb.h" and "proto/entry.pb.h".
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
foreach(name packet entry)
  add_custom_command(
    OUTPUT ${generated}/proto/${name}.pb.cc ${generated}/proto/${name}.pb.h
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated} proto/${name}.proto
    DEPENDS ${name}.proto)
  add_library(millrace_${name}_pb STATIC ${generated}/proto/${name}.pb.cc)
  target_include_directories(millrace_${name}_pb SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
endforeach()
target_link_libraries(millrace_packet_pb PUBLIC protobuf::libprotobuf)
target_link_libraries(millrace_entry_pb PUBLIC protobuf::libprotobuf)
