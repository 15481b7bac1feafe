cmake_minimum_required(VERSION 3.22)
project(memwhy VERSION 0.1.0 LANGUAGES CXX)

option(MEMWHY_TESTS "Build the unit tests and benchmarks" OFF)
option(MEMWHY_RELEASE "Stop if a licence text is missing" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "memwhy runs on x86-64 Linux only.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
include_directories(src)

# The build tree has the installed layout, so memwhy finds its libraries in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/memwhy)

function(layer_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

include(cmake/inside.cmake)
include(cmake/dotnet.cmake)
include(cmake/outside.cmake)
include(cmake/licences.cmake)

# In a wheel, pip puts scripts in <prefix>/bin and data in <prefix>.
if(SKBUILD)
  set(command_folder ${SKBUILD_SCRIPTS_DIR})
  set(job_folder ${SKBUILD_DATA_DIR}/lib/memwhy)
  install_licences(${SKBUILD_METADATA_DIR}/licenses)
else()
  set(command_folder bin)
  set(job_folder lib/memwhy)
endif()
install(TARGETS memwhy DESTINATION ${command_folder})
install(TARGETS ${job_libraries} DESTINATION ${job_folder})
install(FILES ${job_files} DESTINATION ${job_folder})

# `cpack` makes a tarball, for a machine without Python.
if(NOT SKBUILD)
  install(FILES LICENSE NOTICE DESTINATION share/doc/memwhy)
  install_licences(share/doc/memwhy)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME linux-x86_64)
  include(CPack)
endif()

if(MEMWHY_TESTS)
  include(cmake/tests.cmake)
endif()
