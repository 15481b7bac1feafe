# The libraries that are loaded into the job. They may need nothing but libc.

function(job_library name)
  add_library(${name} MODULE ${ARGN})
  target_compile_options(${name} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fasynchronous-unwind-tables
    -fvisibility=hidden -fvisibility-inlines-hidden)
  target_link_options(${name} PRIVATE -nodefaultlibs LINKER:-z,now
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/${name}.exports)
  target_link_libraries(${name} PRIVATE gcc)
  set(job_libraries ${job_libraries} ${name} PARENT_SCOPE)
endfunction()

# Empty stand-ins, so that a library names libc but none of its versions. Older glibcs keep dlsym
# and threads in libraries of their own. src/injected/interpose/host.h gives the reason.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(soname c.so.6 dl.so.2 pthread.so.0)
  add_library(${soname} SHARED ${CMAKE_BINARY_DIR}/empty.cpp)
  target_link_options(${soname} PRIVATE -nostdlib)
  set_target_properties(${soname} PROPERTIES
    SUFFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand-ins)
endforeach()

function(load_anywhere name)
  target_compile_options(${name} PRIVATE -U_FORTIFY_SOURCE -includeinjected/interpose/host.h
    -ftls-model=initial-exec)  # Any other model of thread-local storage may call malloc.
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${name} PRIVATE c.so.6 dl.so.2 pthread.so.0)
  set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()

function(load_on_glibc name)
  target_link_options(${name} PRIVATE LINKER:-z,defs)
  target_link_libraries(${name} PRIVATE c dl pthread)
endfunction()

layer_sources(probe_sources injected/cpython injected/probe)
list(FILTER probe_sources EXCLUDE REGEX new_through_malloc)
job_library(memwhy_probe ${probe_sources})
load_anywhere(memwhy_probe)
target_compile_options(memwhy_probe PRIVATE -fno-builtin-malloc)

job_library(memwhy_new src/injected/probe/hooks/new_through_malloc.cpp)
load_anywhere(memwhy_new)

layer_sources(dotnet_sources injected/dotnet)
job_library(memwhy_dotnet ${dotnet_sources})
load_on_glibc(memwhy_dotnet)
target_compile_options(memwhy_dotnet PRIVATE -ftls-model=initial-exec)

layer_sources(heap_sources injected/heap)
job_library(memwhy_heap ${heap_sources})
load_anywhere(memwhy_heap)
target_compile_options(memwhy_heap PRIVATE -fno-builtin-malloc)

# The job may have another Python, in which the package is not installed.
foreach(name _adapters.py _lines.py)
  configure_file(python/memwhy/${name} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} COPYONLY)
  list(APPEND job_files python/memwhy/${name})
endforeach()
