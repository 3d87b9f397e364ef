millrace_library(monitor millrace_destination millrace_http)
target_compile_definitions(millrace_monitor PRIVATE MILLRACE_VERSION="${PROJECT_VERSION}")

# The page becomes a string literal.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css page.js)
foreach(part html css js)
  file(READ page.${part} ${part})
endforeach()
file(CONFIGURE OUTPUT page_parts.h @ONLY CONTENT [=[
inline constexpr std::string_view kPageHtml = R"page(@html@)page";
inline constexpr std::string_view kPageCss = R"page(@css@)page";
inline constexpr std::string_view kPageJs = R"page(@js@)page";
]=])
target_include_directories(millrace_monitor SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
