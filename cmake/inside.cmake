# The libraries that are loaded into the job. They may need nothing but libc.

function(job_library name)
  add_library(${name} MODULE ${ARGN})
  target_compile_options(${name} PRIVATE
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fasynchronous-unwind-tables
    -fvisibility=hidden -fvisibility-inlines-hidden)
  target_link_options(${name} PRIVATE -nodefaultlibs LINKER:-z,defs LINKER:-z,now
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/${name}.exports)
  target_link_libraries(${name} PRIVATE c gcc)
  set(job_libraries ${job_libraries} ${name} PARENT_SCOPE)
endfunction()

layer_sources(probe_sources cpython probe)
list(FILTER probe_sources EXCLUDE REGEX new_through_malloc)
job_library(memwhy_probe ${probe_sources})
# Any other model of thread-local storage may call malloc.
target_compile_options(memwhy_probe PRIVATE -ftls-model=initial-exec -fno-builtin-malloc)

job_library(memwhy_new src/probe/new_through_malloc.cpp)

layer_sources(agent_sources agent)
job_library(memwhy_agent ${agent_sources})

layer_sources(dotnet_sources dotnet)
job_library(memwhy_dotnet ${dotnet_sources})
target_compile_options(memwhy_dotnet PRIVATE -ftls-model=initial-exec)

layer_sources(heap_sources heap)
job_library(memwhy_heap ${heap_sources})
target_compile_options(memwhy_heap PRIVATE -ftls-model=initial-exec -fno-builtin-malloc)

# The job may have another Python, in which the package is not installed.
foreach(name _adapters.py _lines.py)
  configure_file(python/memwhy/${name} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} COPYONLY)
  list(APPEND job_files python/memwhy/${name})
endforeach()
