find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

# The parts of the probe that work without being preloaded.
add_library(probe_parts OBJECT
  src/cpython/line_table.cpp src/probe/native_stack.cpp src/probe/safe_memory.cpp
  src/probe/sample_table.cpp src/probe/sampler.cpp src/probe/unwind_rule.cpp)

file(GLOB unit_sources CONFIGURE_DEPENDS tests/unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE memwhy_core probe_parts GTest::gmock GTest::gtest_main)

add_executable(hook_benchmark benchmarks/hooks.cpp)
target_link_libraries(hook_benchmark PRIVATE benchmark::benchmark)

function(test_program name source)
  add_executable(${name} tests/programs/${source})
  target_compile_options(${name} PRIVATE -g -fno-builtin)
  target_link_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/programs)
endfunction()

test_program(contract contract.cpp)
test_program(leaks leaks.cpp)
test_program(leaks_static leaks.cpp -static)
