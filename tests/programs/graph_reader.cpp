// Drives the reader of object graphs on a running Python.
//
//     graph_reader referents PID   for each address on standard input, prints the objects it refers
//     to graph_reader fuzz PID FIRST_SEED COUNT   searches it through pages that are damaged at
//     random
#include <fmt/format.h>

#include <cstring>
#include <iostream>
#include <random>

#include "analyze/holder_tree.h"
#include "collect/graph/python/references.h"
#include "collect/graph/search.h"

namespace memwhy::graph {
namespace {

// Each read is damaged anew, so nothing agrees with what was read before.
class DamagedPages final : public PageSource {
 public:
  DamagedPages(PageSource& pages, unsigned seed) : pages_(pages), random_(seed) {}

  std::vector<proc::Mapping> mappings() override { return pages_.mappings(); }
  Residency residency(Address chunk) override { return pages_.residency(chunk); }
  [[nodiscard]] bool has_ended() const override { return false; }

  bool read(Address page, void* into) override {
    std::array<uint64_t, kPage / 8> words{};
    if (!pages_.read(page, words.data()) || random_() % 500 == 0) return false;
    // The first few lead to the roots. Without them, little else would be read.
    const bool is_spared = ++reads_ < reads_spared_;
    for (uint64_t left = is_spared ? 0 : random_() % most_words_; left > 0; --left) {
      uint64_t& word = words[random_() % words.size()];
      const std::array<uint64_t, 8> replacements{0,
                                                 random_(),
                                                 random_() >> random_() % 64,
                                                 word ^ uint64_t{1} << random_() % 64,
                                                 word + 8 * (random_() % 16) - 64,
                                                 words[random_() % words.size()],
                                                 page + 8 * (&word - words.data()),
                                                 std::exchange(earlier_, word)};
      word = replacements[random_() % replacements.size()];
    }
    std::memcpy(into, words.data(), kPage);
    return true;
  }

 private:
  PageSource& pages_;
  std::mt19937_64 random_;
  uint64_t most_words_ = uint64_t{2} << random_() % 7;
  uint64_t reads_spared_ = random_() % 300;
  uint64_t reads_ = 0;
  uint64_t earlier_ = 0;
};

void print_referents(Memory& memory, const Interpreter& interpreter) {
  NativeHeap heap(memory);
  Python python(interpreter, memory, heap);
  Targets none({}, memory);
  ReferenceReader reader(python, none, 1 << 20);
  for (Address object = 0; std::cin >> object; std::cout << '\n') {
    References references;
    reader.of_object(object, *python.type_of(object), 0, references);
    for (size_t at = 0; at < references.size(); ++at) {
      const Reference one = references[at];
      if (one.kind == Reference::Kind::kFrame) reader.of_frame(one.to, references);
      if (one.kind == Reference::Kind::kObject && one.slot.place() != Place::kGuess)
        std::cout << Address{one.to} << ' ';
    }
  }
}

// One line for each seed: the outcome, and the objects that were visited.
void fuzz(int pid, PageSource& pages, Memory& memory, const Interpreter& interpreter,
          unsigned first, unsigned count) {
  for (unsigned seed = first; seed < first + count; ++seed) {
    Task task{.pid = pid, .limits = {.work = 60, .memory = 256 * kMiB}};
    // Samples that are no blocks at all, and that nothing reaches, so that it looks everywhere.
    std::vector<Sample> samples;
    for (const Memory::Area& area : memory.areas()) {
      if (area.region == Memory::Region::kHeap)
        samples.push_back({{area.begin + seed * 4112 % (area.end - area.begin), 64}, 64});
    }
    if (seed % 2 == 0) task.samples = [&samples] { return samples; };
    DamagedPages damaged(pages, seed);
    const Result result = search_python(task, damaged, interpreter);
    if (result.census) holder_tree(*result.census);
    fmt::print("{} {}\n", static_cast<int>(result.search.outcome), result.search.objects_visited);
  }
}

}  // namespace
}  // namespace memwhy::graph

int main(int /*count*/, char** words) try {
  using namespace memwhy::graph;
  const int pid = std::stoi(words[2]);
  ProcessPages pages(pid, open_memory(pid));
  Memory memory(pages);
  Process process(pid, memory);
  const Interpreter interpreter = find_interpreter(process, memory);
  if (std::string_view(words[1]) == "referents") {
    print_referents(memory, interpreter);
  } else {
    fuzz(pid, pages, memory, interpreter, std::stoi(words[3]), std::stoi(words[4]));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
