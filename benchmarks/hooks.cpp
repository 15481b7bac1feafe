// What the hooks cost. Run it alone and under `memwhy run`, and compare.

#include <benchmark/benchmark.h>

#include <cstdlib>

namespace {

void allocate_and_free(benchmark::State& state) {
  const auto size = static_cast<size_t>(state.range(0));
  while (state.KeepRunning()) {
    void* block = std::malloc(size);
    benchmark::DoNotOptimize(block);
    std::free(block);
  }
}

// The first size is hardly ever sampled, and the second always is.
BENCHMARK(allocate_and_free)->Arg(16)->Arg(1 << 20);

}  // namespace

BENCHMARK_MAIN();
