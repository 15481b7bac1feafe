# The memwhy command. Everything but libc is linked in, so that a wheel needs no other package.

function(missing what package)
  message(FATAL_ERROR "${what} was not found. On Debian or Ubuntu it is in ${package}; "
                      "scripts/install-packages installs all that the build needs.")
endfunction()

function(require_archive name package)
  find_library(${name}_archive lib${name}.a)
  if(NOT ${name}_archive)
    missing(lib${name}.a ${package})
  endif()
  set(archives ${archives} ${${name}_archive} PARENT_SCOPE)
endfunction()

function(require_header header package)
  find_path(${package}_folder ${header})
  if(NOT ${package}_folder)
    missing(${header} ${package})
  endif()
  include_directories(SYSTEM ${${package}_folder})
endfunction()

require_archive(sqlite3 libsqlite3-dev)
require_archive(dw libdw-dev)
require_archive(elf libelf-dev)
require_archive(iberty libiberty-dev)
require_archive(z zlib1g-dev)
require_archive(zstd libzstd-dev)
require_archive(lzma liblzma-dev)
require_archive(bz2 libbz2-dev)
require_archive(ncursesw libncurses-dev)
require_archive(tinfo libncurses-dev)
require_archive(event_extra libevent-dev)
require_archive(event_core libevent-dev)
require_header(protozero/pbf_writer.hpp libprotozero-dev)
require_header(CLI/CLI.hpp libcli11-dev)
require_header(fmt/format.h libfmt-dev)
require_header(nlohmann/json.hpp nlohmann-json3-dev)
require_header(toml++/toml.h libtomlplusplus-dev)

include(cmake/page.cmake)

file(READ src/analyze/known_faults.toml KNOWN_FAULTS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/analyze/known_faults.toml)
file(CONFIGURE OUTPUT generated/known_faults_table.h @ONLY
  CONTENT "inline constexpr char kKnownFaultsTable[] = R\"table(@KNOWN_FAULTS@)table\";\n")

layer_sources(core_sources trace model collect analyze output supervise)
add_library(memwhy_core OBJECT ${core_sources})
# Only GCC has the flag with which fmt is compiled once.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(src/model/fmt_library.cpp PROPERTIES
    COMPILE_OPTIONS -fkeep-inline-functions)
else()
  target_compile_definitions(memwhy_core PUBLIC FMT_HEADER_ONLY)
endif()
target_include_directories(memwhy_core SYSTEM PRIVATE ${CMAKE_BINARY_DIR}/generated)
target_link_libraries(memwhy_core PUBLIC ${archives} dl pthread)

layer_sources(cli_sources cli)
add_executable(memwhy ${cli_sources})
target_compile_options(memwhy PRIVATE -O0)  # Optimising CLI11 takes minutes, and gains nothing.
target_compile_definitions(memwhy PRIVATE MEMWHY_VERSION="${PROJECT_VERSION}")
target_link_libraries(memwhy PRIVATE memwhy_core)
target_link_options(memwhy PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
