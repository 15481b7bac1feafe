find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

# The parts of the probe that work without being preloaded.
set(probe_parts cpython/line_table probe/sample_table probe/sampler
  probe/stacks/native_stack probe/stacks/safe_memory probe/stacks/unwind_rule)
list(TRANSFORM probe_parts REPLACE "(.+)" "src/injected/\\1.cpp")
add_library(probe_parts OBJECT ${probe_parts})

layer_sources(heap_core injected/heap/core)
layer_sources(heap_maintenance injected/heap/maintenance)

file(GLOB unit_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(unit_tests ${unit_sources} src/cli/quantities.cpp ${heap_core} ${heap_maintenance})
target_link_libraries(unit_tests PRIVATE memwhy_core probe_parts GTest::gmock GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE DOTNET_HOOK="${hook}")
add_dependencies(unit_tests dotnet_hook)
set_source_files_properties(${unit_sources} PROPERTIES COMPILE_OPTIONS -O0)  # Quicker to build.

foreach(sanitizer address thread)
  add_executable(heap_tests_${sanitizer} tests/unit/heap_test.cpp ${heap_core})
  set(flags -fsanitize=${sanitizer},undefined -fno-sanitize-recover=all)
  target_compile_options(heap_tests_${sanitizer} PRIVATE -g1 -O1 ${flags})
  target_link_options(heap_tests_${sanitizer} PRIVATE ${flags})
  target_link_libraries(heap_tests_${sanitizer} PRIVATE GTest::gtest_main)
  set_target_properties(heap_tests_${sanitizer} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endforeach()

# The reader of object graphs, under the sanitizers.
layer_sources(graph_sources collect/graph)
list(FILTER graph_sources EXCLUDE REGEX /dotnet/)
add_executable(graph_reader tests/programs/graph_reader.cpp ${graph_sources})
set(flags -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(graph_reader PRIVATE -g1 -O1 -D_GLIBCXX_ASSERTIONS ${flags})
target_link_options(graph_reader PRIVATE ${flags})
add_library(core_archive STATIC $<TARGET_OBJECTS:memwhy_core>)
target_link_libraries(graph_reader PRIVATE core_archive ${archives})
set_target_properties(graph_reader PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs EXPORT_COMPILE_COMMANDS OFF)

add_executable(hook_benchmark benchmarks/hooks.cpp)
target_link_libraries(hook_benchmark PRIVATE benchmark::benchmark)

function(test_program name source)
  add_executable(${name} tests/programs/${source})
  target_compile_options(${name} PRIVATE -g -fno-builtin)
  target_link_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)
endfunction()

test_program(contract contract.cpp)
test_program(heap_hazards heap_hazards.cpp)
test_program(inlined inlined.cpp)
add_dependencies(unit_tests inlined)
test_program(registration_cache registration_cache.cpp)
test_program(stuck_in_probe stuck_in_probe.cpp)
test_program(leaks leaks.cpp)
test_program(leaks_static leaks.cpp -static)
set_target_properties(leaks_static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

foreach(name deepbound mapping_interposer native_caches)
  add_library(${name} MODULE tests/programs/${name}.cpp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)
endforeach()
