#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>

#include "collect/integrations/dotnet/perf_map.h"
#include "collect/ledger_builder.h"
#include "collect/memory_limit.h"
#include "collect/symbols/function_name.h"
#include "collect/symbols/stack_translator.h"

namespace memwhy {
namespace {

LiveBlock block(uint64_t address, Bytes size, BlockKind kind = BlockKind::kMalloc) {
  return {{address, static_cast<uint64_t>(size), static_cast<uint64_t>(size), 1, 0, kind, 0},
          size,
          false};
}

TEST(LiveBlocks, SeesABufferFullAfterItsFillingStalled) {
  constexpr Bytes kSize = 16 * kMiB;
  void* buffer = mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const auto tables = std::make_unique<protocol::Tables>();
  tables->samples[1].write(block(reinterpret_cast<uintptr_t>(buffer), kSize).block, {});
  tables->header.sample_slots_used = 2;
  LiveBlocks blocks(getpid(), *tables);
  madvise(buffer, kSize, MADV_NOHUGEPAGE);
  for (const Bytes filled : {kSize / 2, kSize / 50 * 49}) {
    std::memset(buffer, 1, filled);
    for (int look = 0; look < 4; ++look) EXPECT_LT(blocks.peek().at(0).resident, kSize);
  }
  std::memset(buffer, 1, kSize);
  EXPECT_EQ(blocks.read().at(0).resident, kSize);
  munmap(buffer, kSize);
}

TEST(LiveBlocks, MeasuresAPoolWhoseBuffersAreAligned) {
  constexpr Bytes kSize = 256 * kMiB;
  auto* pool = static_cast<char*>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(pool, kSize, MADV_NOHUGEPAGE);
  for (Bytes at = 0; at < kSize; at += 2 * kMiB) std::memset(pool + at, 1, kMiB / 2);
  const auto tables = std::make_unique<protocol::Tables>();
  const auto address = reinterpret_cast<uintptr_t>(pool);
  tables->samples[1].write(block(address, kSize, BlockKind::kAnonymousMapping).block, {});
  tables->header.sample_slots_used = 2;
  EXPECT_NEAR(LiveBlocks(getpid(), *tables).read().at(0).resident, 64 * kMiB, 6 * kMiB);
  munmap(pool, kSize);
}

TEST(LiveBlocks, AReserveIsNotFullOnceItsProcessIsKilled) {
  void* reserve = mmap(nullptr, kGiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int child = fork();
  if (child == 0) _exit(pause());
  const auto tables = std::make_unique<protocol::Tables>();
  const auto address = reinterpret_cast<uintptr_t>(reserve);
  tables->samples[1].write(block(address, kGiB, BlockKind::kAnonymousMapping).block, {});
  tables->header.sample_slots_used = 2;
  LiveBlocks blocks(child, *tables);
  EXPECT_EQ(blocks.read().at(0).resident, 0);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(blocks.read().at(0).resident, 0);
  munmap(reserve, kGiB);
}

TEST(StackTranslator, KnowsALibraryThatWasLoadedAMomentAgo) {
  Evidence evidence;
  StackStore store(evidence);
  const auto tables = std::make_unique<protocol::Tables>();
  DotnetRuntime dotnet(getpid(), *tables);
  StackTranslator translator(store, getpid(), *tables, dotnet);
  const auto function_at = [&](uint32_t node, const void* code) {
    tables->stacks[node] = {reinterpret_cast<uintptr_t>(code) + 1};
    tables->header.stack_nodes_used = node + 1;
    return evidence.frames_of(translator.translate(node)).at(0)->function;
  };
  EXPECT_EQ(function_at(1, tables.get()), "(unknown code)");
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  EXPECT_EQ(function_at(2, dlsym(library, "ns_initparse")), "ns_initparse");
  dlclose(library);
}

TEST(SmapsSummary, SortsMappingsByUse) {
  const auto mappings = proc::parse_mappings(
      "00400000-00500000 rw-p 00000000 08:01 12   /opt/my job/lib.so\nRss: 8 kB\nPss: 6 "
      "kB\nAnonymous: 4 kB\n"
      "01000000-02000000 rw-p 00000000 00:00 0    [heap]\nAnonymous: 9000 kB\n"
      "10100000-10101000 ---p 00000000 00:00 0\n"
      "10101000-10901000 rw-p 00000000 00:00 0\nAnonymous: 64 kB\n"
      "20100000-20500000 rw-p 00000000 00:00 0\nAnonymous: 3072 kB\nSwap: 1024 kB\n");
  EXPECT_EQ(mappings.at(0).path, "/opt/my job/lib.so");
  const SmapsSummary result = summarize_smaps(mappings, std::array{block(0x20100000, kMiB)});
  EXPECT_EQ(result.library_data, 4 * kKiB);
  EXPECT_EQ(result.stacks, 64 * kKiB);
  EXPECT_EQ(result.unexplained, 3 * kMiB);
}

TEST(LedgerBuilder, WhatIsUnexplainedIsNotCalledRetained) {
  LedgerBuilder builder(std::nullopt);
  builder.add({.unexplained = 30 * kMiB});
  const std::array blocks{block(0, 50 * kMiB), block(0, 5 * kMiB, BlockKind::kArena),
                          block(0, kMiB, BlockKind::kSmallObject)};
  const Ledger ledger = builder.ledger({.anonymous = 100 * kMiB}, blocks, true);
  EXPECT_EQ(ledger[Part::kLive], 50 * kMiB);
  EXPECT_EQ(ledger[Part::kRetained], 15 * kMiB);
  EXPECT_EQ(ledger.total(), 100 * kMiB);
  EXPECT_EQ(builder.ledger({.anonymous = 100 * kMiB}, {}, false)[Part::kUnexplained], 100 * kMiB);
  EXPECT_EQ(builder.ledger({.anonymous = 40 * kMiB}, blocks, true).total(), 40 * kMiB);
}

TEST(LedgerBuilder, AForkedChildCountsOnlyItsCopiesAndItsOwn) {
  LedgerBuilder builder(500 * kMiB);
  EXPECT_EQ(builder.ledger({.anonymous = 500 * kMiB}, {}, true).total(), 0);
  builder.add({.anonymous = 520 * kMiB, .exclusive = 120 * kMiB});
  const Ledger ledger =
      builder.ledger({.anonymous = 520 * kMiB}, std::array{block(0, 15 * kMiB)}, true);
  EXPECT_EQ(ledger[Part::kCopyOnWrite], 100 * kMiB);
  EXPECT_EQ(ledger[Part::kRetained], 5 * kMiB);
}

TEST(MemoryLimit, IsTheLowestOfAllEnclosingGroups) {
  const std::filesystem::path root =
      testing::TempDir() + "memwhy-limit-" + std::to_string(getpid());
  const auto write = [&](const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  };
  write("proc/meminfo", "MemTotal:  8000 kB\nMemAvailable: 7000 kB\n");
  EXPECT_EQ(MemoryGroup("self", root).limit(), 8000 * kKiB);
  write("proc/self/cgroup", "4:memory:/old\n0::/job/step\n");
  write("sys/fs/cgroup/job/step/memory.max", "max\n");
  write("sys/fs/cgroup/job/memory.max", "5000\n");
  EXPECT_EQ(MemoryGroup("self", root).limit(), 5000);
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "3000\n");
  EXPECT_EQ(MemoryGroup("self", root).limit(), 3000);
  write("sys/fs/cgroup/job/memory.stat", "anon 2000\nfile 2900\nshmem 500\n");
  EXPECT_EQ(MemoryGroup("self", root).headroom(), 2500);
  write("sys/fs/cgroup/job/memory.high", "2800\n");
  MemoryGroup group("self", root);
  EXPECT_EQ(group.limit(), 2800);
  EXPECT_EQ(group.headroom(), 300);
  group.set_usable_share(0.9375);
  EXPECT_EQ(group.limit(), 2625);
  EXPECT_EQ(group.headroom(), 125);
  EXPECT_FALSE(group.is_killed_as_one());
  write("sys/fs/cgroup/job/memory.oom.group", "1\n");
  EXPECT_TRUE(group.is_killed_as_one());
  std::filesystem::remove_all(root);
}

TEST(FunctionName, LosesItsTypes) {
  EXPECT_EQ(
      shorten_function("at::Tensor at::(anonymous namespace)::empty<int, (bool)1>(long) const"),
      "at::empty");
  EXPECT_EQ(shorten_function("c10::Foo::operator()(int) const [clone .cold]"),
            "c10::Foo::operator()");
  EXPECT_EQ(shorten_function("operator new(unsigned long)"), "operator new");
  EXPECT_EQ(shorten_function("a::operator<<(b&, c)"), "a::operator<<");
}

TEST(FunctionName, RustLosesItsHashItsTraitAndItsTypeArguments) {
  EXPECT_EQ(readable_symbol("_ZN4text3Bpe5merge17h0123456789abcdefE.llvm.42"), "text::Bpe::merge");
  EXPECT_EQ(readable_symbol("_ZN41_$LT$text..Bpe$u20$as$u20$text..Model$GT$3run"
                            "17h0123456789abcdefE"),
            "text::Bpe::run");
  EXPECT_EQ(readable_symbol("_ZN4text14Cache$LT$K$GT$3set17h0123456789abcdefE"),
            "text::Cache::set");
  EXPECT_EQ(readable_symbol("_RINvMNtCs6Z0v0wKv24z_4text5cacheINtB3_5CacheoE3setxEB5_"),
            "text::cache::Cache::set");
}

TEST(FunctionName, CythonHasItsDottedName) {
  EXPECT_EQ(readable_symbol("__pyx_f_5spacy_5vocab_5Vocab__new_lexeme"),
            "spacy.vocab.Vocab._new_lexeme");
  EXPECT_EQ(readable_symbol("_ZL29__pyx_pw_2av_6Packet_13decodeP7_object"), "av.Packet.decode");
  EXPECT_EQ(readable_symbol("__pyx_pymod_exec_h5"), "__pyx_pymod_exec_h5");
}

TEST(PerfMap, SignaturesBecomeMethods) {
  const Frame plain = frame_of_method(" void [job] Net.Layer::Forward(int32)[Optimized]");
  EXPECT_EQ(plain.function, "Net.Layer.Forward");
  EXPECT_EQ(plain.library, "job");
  const Frame nested = frame_of_method(
      " instance class [lib]A[] [job] Net.Cache`2+Entry[System.__Canon, int32[]]::Get(!0)[Tier1]");
  EXPECT_EQ(nested.function, "Net.Cache`2.Entry.Get");
  EXPECT_EQ(nested.library, "job");
  EXPECT_EQ(frame_of_method(" GenerateResolveStub").function, "(stub)");
  EXPECT_EQ(frame_of_method("]::").language, Language::kDotnet);
}

}  // namespace
}  // namespace memwhy
