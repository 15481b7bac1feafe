#include "collect/graph/memory/process.h"

#include <elf.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/syscall.h>

#include <algorithm>
#include <sstream>

namespace memwhy::graph {
namespace {

constexpr uint64_t kLargestSegment = uint64_t{1} << 32;
constexpr uint64_t kLargestStack = 1 << 30;
constexpr size_t kMostLibraries = 8192;

// "NR ARGUMENTS... SP PC" for a thread that waits, and "running" for any other.
Address stack_pointer_of(int pid, int thread) {
  std::istringstream text(proc::read_file(proc::path(pid, fmt::format("task/{}/syscall", thread))));
  const std::vector<std::string> words{std::istream_iterator<std::string>(text), {}};
  return words.size() < 3 ? 0 : std::strtoul(words[words.size() - 2].c_str(), nullptr, 16);
}

}  // namespace

Process::Process(int pid, Memory& memory) : pid_(pid), memory_(memory) {
  for (const proc::Mapping& mapping : memory.mappings()) {
    if (mapping.offset == 0 && memory.region_of(mapping.begin) == Memory::Region::kLibrary)
      add_library(mapping);
  }
}

// The loader has mapped the file's own list of segments.
void Process::add_library(const proc::Mapping& first) {
  const auto header = memory_.load<Elf64_Ehdr>(first.begin);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return;
  const Address bias = header.e_type == ET_DYN ? first.begin : 0;
  Library library{first, first.path.substr(first.path.rfind('/') + 1)};
  Address constants_end = 0;
  for (int index = 0; index < std::min<int>(header.e_phnum, 64); ++index) {
    const auto segment =
        memory_.load<Elf64_Phdr>(first.begin + header.e_phoff + index * sizeof(Elf64_Phdr));
    const Address begin = bias + segment.p_vaddr;
    if (segment.p_memsz > kLargestSegment || !machine::is_user_address(begin)) continue;
    if (segment.p_type == PT_TLS) library.thread_local_size = segment.p_memsz;
    if (segment.p_type == PT_GNU_RELRO) constants_end = begin + segment.p_memsz;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0)
      library.variables.push_back({begin, begin + segment.p_memsz});
  }
  for (Range& range : library.variables) {
    if (range.contains(constants_end - 1)) range.begin = constants_end;
  }
  libraries_.push_back(std::move(library));
}

DataSymbols& Process::symbols_of(const Library& library) {
  return symbols_.try_emplace(&library, pid_, library.first).first->second;
}

// glibc gives the kernel the address of a list inside each thread's descriptor, and a descriptor
// begins with its own address.
std::vector<Process::Thread> Process::threads() {
  std::vector<Thread> found;
  for (const int id : proc::numbered_entries(proc::path(pid_, "task"))) {
    Address list = 0;
    size_t size = 0;
    syscall(SYS_get_robust_list, id, &list, &size);
    const Address descriptor = list - machine::kRobustListOffset;
    found.push_back({id, memory_.load(descriptor) == descriptor ? descriptor : 0});
  }
  return found;
}

// A descriptor lies at the top of its thread's stack, unless the kernel made that stack.
std::vector<Range> Process::stacks() {
  const auto first =
      std::ranges::find(memory_.areas(), Memory::Region::kStack, &Memory::Area::region);
  const Range first_stack = first == memory_.areas().end() ? Range{} : Range{*first};
  std::vector<Range> found;
  for (const auto& [id, descriptor] : threads()) {
    Range stack = id == pid_ ? first_stack : Range{memory_.area_of(descriptor).begin, descriptor};
    if (const Address top = stack_pointer_of(pid_, id) - machine::kRedZone; stack.contains(top))
      stack.begin = top;
    if (stack.begin < stack.end && stack.end - stack.begin < kLargestStack) found.push_back(stack);
  }
  return found;
}

// The loader numbers the libraries that have thread-local variables. libc tells debuggers where in
// the loader's record of a library that number is.
std::map<uint64_t, const Library*> Process::libraries_by_module() {
  Address records = 0;
  Address description = 0;
  for (const Library& library : libraries_) {
    if (library.name.starts_with("ld-")) records = symbols_of(library).address_of("_r_debug");
    // Before glibc 2.34 it is in libpthread.
    if (description == 0 &&
        (library.name.starts_with("libc.so") || library.name.starts_with("libpthread")))
      description = symbols_of(library).address_of("_thread_db_link_map_l_tls_modid");
  }
  std::map<uint64_t, const Library*> found;
  if (records == 0 || description == 0) return found;
  const auto offset = memory_.load<uint32_t>(description + 8);
  Address record = memory_.load(records + offsetof(r_debug, r_map));
  for (size_t seen = 0; record != 0 && seen < kMostLibraries; ++seen) {
    // Its dynamic section lies in it, after the start of every earlier library.
    const auto after =
        std::ranges::upper_bound(libraries_, memory_.load(record + offsetof(link_map, l_ld)), {},
                                 [](const Library& one) { return one.first.begin; });
    if (after != libraries_.begin() && after[-1].thread_local_size != 0)
      found[memory_.load(record + offset)] = &after[-1];
    record = memory_.load(record + offsetof(link_map, l_next));
  }
  return found;
}

// A descriptor's second word points into a vector with two words for each of those numbers. The
// vector's length comes just before it.
std::vector<Process::ThreadLocals> Process::thread_locals() {
  const auto modules = libraries_by_module();
  std::vector<ThreadLocals> found;
  for (const Thread& thread : threads()) {
    const Address vector = memory_.load(thread.descriptor + 8);
    for (const auto& [module, library] : modules) {
      const Address block =
          module <= memory_.load(vector - 16) ? memory_.load(vector + 16 * module) : 0;
      if (module != 0 && memory_.is_heap(block & ~Address{7}))
        found.push_back({library, {block, block + library->thread_local_size}});
    }
  }
  return found;
}

}  // namespace memwhy::graph
