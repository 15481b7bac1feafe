#include <alloca.h>
#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>
#include <vector>

#include "common/machine/epilogue.h"
#include "injected/interpose/modules.h"
#include "injected/probe/stacks/native_stack.h"
#include "injected/probe/stacks/safe_memory.h"

namespace memwhy::probe {
namespace {

[[gnu::noinline]] void expect_same_as_libgcc() {
  std::array<void*, 128> theirs{};
  const int count = backtrace(theirs.data(), theirs.size());
  std::vector<void*> ours;
  for (NativeStack stack; stack.next();)
    ours.push_back(reinterpret_cast<void*>(stack.return_address()));
  EXPECT_EQ(ours, std::vector(theirs.begin() + 1, theirs.begin() + count));
}

[[gnu::noinline]] void with_realigned_frame(size_t size) {
  alignas(64) volatile char aligned[64] = {};
  static_cast<volatile char*>(alloca(size))[0] = aligned[0];
  expect_same_as_libgcc();
  aligned[1] = 1;
}

TEST(NativeStack, MatchesLibgcc) {
  expect_same_as_libgcc();
  with_realigned_frame(100'000 + static_cast<size_t>(getpid() % 2));
}

TEST(NativeStack, PassesThroughLibc) {
  std::array numbers{2, 1};
  std::qsort(numbers.data(), numbers.size(), sizeof numbers[0], [](const void*, const void*) {
    expect_same_as_libgcc();
    return 0;
  });
}

TEST(Epilogue, GivesTheFrameOnlyOfAFunctionWithoutAFramePointer) {
  const auto size = [](std::vector<uint8_t> code) { return machine::frameless_size(code); };
  EXPECT_EQ(size({0x48, 0x8b, 0xc3, 0x5b, 0xc3}), 16);                      // mov rax, rbx; pop rbx
  EXPECT_EQ(size({0x48, 0x83, 0xc4, 8, 0x5b, 0x41, 0x5d, 0xc3}), 32);       // add; pop rbx; pop r13
  EXPECT_EQ(size({0x48, 0x83, 0xc4, 8, 0x5b, 0x5d, 0xc3, 0x5b, 0xc3}), 0);  // pop rbp
  EXPECT_EQ(size({0xcc, 0x5b, 0xc3}), 0);
  EXPECT_EQ(size({0x48, 0x83, 0xc4, 8, 0x41}), 0);
}

TEST(SafeMemory, RefusesWhatCannotBeRead) {
  auto* pages = static_cast<char*>(
      mmap(nullptr, 2 * kPageSize, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(pages + kPageSize, kPageSize, PROT_NONE);
  const auto edge = reinterpret_cast<uintptr_t>(pages + kPageSize);
  for (const auto owner : {SafeMemory::Owner::kThisThread, SafeMemory::Owner::kAnotherThread}) {
    SafeMemory memory(owner);
    uint64_t word = 1;
    EXPECT_TRUE(memory.read(edge - 8, &word, 8));
    EXPECT_FALSE(memory.read(edge - 4, &word, 8));
    EXPECT_FALSE(memory.read(8, &word, 8));
    EXPECT_FALSE(memory.read(~uintptr_t{3}, &word, 8));
  }
  munmap(pages, 2 * kPageSize);
}

TEST(LoadersList, AgreesWithGlibc) {
  static const int kInProgram = 0;
  const int on_stack = 0;
  for (const void* address :
       {static_cast<const void*>(&kInProgram), static_cast<const void*>(dlsym(RTLD_NEXT, "puts")),
        static_cast<const void*>(&on_stack)}) {
    const interpose::Module expected = interpose::module_at(address);
    for (int time = 0; time < 2; ++time) {
      const interpose::Module found =
          interpose::LoadersList::find(reinterpret_cast<uintptr_t>(address));
      EXPECT_EQ(found.begin, expected.begin);
      EXPECT_EQ(found.end, expected.end);
      EXPECT_EQ(found.unwind_index, expected.unwind_index);
      EXPECT_STREQ(found.path, expected.path);
    }
  }
}

}  // namespace
}  // namespace memwhy::probe
