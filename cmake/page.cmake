# Joins the report page's files and its plotting library into one C++ string.

set(page ${PROJECT_SOURCE_DIR}/src/output/page)
find_file(dygraphs_script dygraph.min.js PATHS /usr/share/javascript/dygraphs NO_DEFAULT_PATH)
if(NOT dygraphs_script)
  missing(dygraph.min.js libjs-dygraphs)
endif()
file(READ ${dygraphs_script} DYGRAPHS)
string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" DYGRAPHS "${DYGRAPHS}")

foreach(part style.css text.js findings.js timeline.js flame.js page.html)
  string(MAKE_C_IDENTIFIER ${part} name)
  file(READ ${page}/${part} ${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/${part})
endforeach()
string(CONFIGURE "${page_html}" PAGE @ONLY)
file(CONFIGURE OUTPUT generated/page_template.h @ONLY
  CONTENT "inline constexpr char kPageTemplate[] = R\"page(@PAGE@)page\";\n")
