// A CPython 3.12 process, built word by word.
#pragma once

#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "collect/graph/python/types.h"
#include "collect/graph/search.h"

namespace memwhy::graph {

class BuiltHeap final : public PageSource {
 public:
  static constexpr Address kBegin = 0x5500'0000'0000;

  BuiltHeap() {
    type_type_ = new_type("type", 920, type_flag::kIsType);
    put(type_type_ + 8, type_type_);
    string_ = new_type("str", 64);
    bytes_ = new_type("bytes", 33);
    list_ = new_type("list", 40, type_flag::kCollected);
    dict_ = new_type("dict", 48, type_flag::kCollected);
    module_ = new_type("module", 24, type_flag::kCollected);
    put(runtime_ + layout_.runtime_interpreters, interpreter_);
    put(generation(), generation());
    put(generation() + 8, generation());
  }

  void put(Address address, uint64_t word) { std::memcpy(&memory_[address - kBegin], &word, 8); }
  [[nodiscard]] uint64_t get(Address address) const {
    uint64_t word = 0;
    std::memcpy(&word, &memory_[address - kBegin], 8);
    return word;
  }

  // With glibc's header before it, and that of the next chunk after it.
  Address malloc(size_t size) {
    const uint64_t chunk = std::max<uint64_t>((size + 8 + 15) / 16 * 16, 32);
    const Address block = kBegin + used_ + 16;
    used_ += chunk;
    memory_.resize((used_ / kPage + 2) * kPage);
    put(block - 8, chunk | 1);
    put(block - 8 + chunk, 0x20001);
    return block;
  }

  Address bytes(size_t size) {
    const Address made = new_object(bytes_, 33 + size);
    put(made + 16, size);
    return made;
  }

  Address list(const std::vector<Address>& items) {
    const Address made = new_tracked(list_, 40);
    const Address array = malloc(8 * items.size());
    put(made + 16, items.size());
    put(made + layout_.list_items, array);
    for (size_t at = 0; at < items.size(); ++at) put(array + 8 * at, items[at]);
    return made;
  }
  void set_item(Address list, size_t index, Address item) {
    put(get(list + layout_.list_items) + 8 * index, item);
  }

  // It makes them the variables of the script.
  void define(const std::map<std::string, Address>& variables) {
    auto globals = variables;
    globals["__name__"] = string("__main__");
    const Address script = new_tracked(module_, 24);
    put(script + 16, globals_ = dict(globals));
    put(interpreter_ + layout_.interpreter_modules, dict({{"__main__", script}}));
  }

  // Starts a thread that runs a function with one variable. Returns where its frame is noted.
  Address call(const std::string& function, const std::string& variable, Address value) {
    const Address names = new_object(new_type("tuple", 24), 32);
    put(names + 16, 1);
    put(names + layout_.tuple_items, string(variable));
    const Address code = new_object(new_type("code", 256), 256);
    put(code + layout_.code_name, string(function));
    put(code + layout_.code_file, string("job.py"));
    put(code + layout_.code_local_names, names);
    const Address frame = malloc(256);
    put(frame + layout_.frame_code, code);
    put(frame + layout_.frame_slots_used, 1);
    put(frame + layout_.frame_locals, value);
    const Address thread = malloc(512);
    const Address running = malloc(3 * kPage) + kPage;  // On a page of its own.
    put(interpreter_ + layout_.interpreter_threads, thread);
    put(thread + layout_.thread_cframe, running - layout_.cframe_frame);
    put(running, frame);
    return running;
  }

  // Where the value of the script's variable with this number lies, in the order of their names.
  [[nodiscard]] Address variable(size_t index) const {
    return get(globals_ + layout_.dict_keys) + 72 + 16 * index;
  }

  void clear_variables() { put(get(globals_ + layout_.dict_keys) + layout_.keys_count, 0); }

  Result search(const std::vector<Address>& sought, Budget::Limits limits = {}) {
    std::vector<Sample> samples;
    samples.reserve(sought.size());
    for (const Address object : sought)
      samples.push_back({{object, get(object + 16)}, static_cast<Bytes>(get(object + 16))});
    const Task task{0, [&samples] { return samples; }, std::move(limits)};
    return search_python(task, *this, {0x030c0000, false, layout_, runtime_, type_type_});
  }

  std::vector<proc::Mapping> mappings() override {
    return {{.begin = kBegin, .end = kBegin + memory_.size(), .permissions = "rw-p"}};
  }
  Residency residency(Address chunk) override {
    Residency pages;
    for (size_t at = 0; at < kPagesInChunk; ++at)
      pages.swapped[at] = swapped.contains(chunk + at * kPage);
    pages.present = ~pages.swapped;
    return pages;
  }
  bool read(Address page, void* into) override {
    pages_read.insert(page);
    if (on_read) on_read(page);
    std::memcpy(into, &memory_[page - kBegin], kPage);
    return true;
  }
  [[nodiscard]] bool has_ended() const override { return false; }

  std::set<Address> swapped;
  std::set<Address> pages_read;
  std::function<void(Address page)> on_read;

 private:
  [[nodiscard]] Address generation() const { return interpreter_ + layout_.interpreter_gc + 24; }

  Address new_object(Address type, size_t size) {
    const Address made = malloc(size);
    put(made, 1);
    put(made + 8, type);
    return made;
  }

  Address new_tracked(Address type, size_t size) {
    const Address links = malloc(16 + size);
    const Address last = get(generation() + 8);
    put(links, generation());
    put(links + 8, last);
    put(last, links);
    put(generation() + 8, links);
    put(links + 16, 1);
    put(links + 24, type);
    return links + 16;
  }

  Address new_type(const std::string& name, uint64_t size, uint64_t flags = 0) {
    const Address text = malloc(name.size() + 1);
    name.copy(reinterpret_cast<char*>(&memory_[text - kBegin]), name.size());
    const Address made = new_object(type_type_, 920);
    put(made + type_field::kName, text);
    put(made + type_field::kBasicSize, size);
    put(made + type_field::kFlags, flags);
    return made;
  }

  Address string(const std::string& text) {
    constexpr uint64_t kCompactAscii = 1 << 2 | 32 | 64;
    const Address made = new_object(string_, layout_.ascii_text + text.size() + 1);
    put(made + 16, text.size());
    put(made + cpython::kStringState, kCompactAscii);
    text.copy(reinterpret_cast<char*>(&memory_[made + layout_.ascii_text - kBegin]), text.size());
    return made;
  }

  // It has 32 bytes of indices, and keys that are all strings.
  Address dict(const std::map<std::string, Address>& entries) {
    const Address keys = malloc(64 + 16 * entries.size());
    put(keys + 8, 5 << 8 | 1 << 16);
    put(keys + layout_.keys_count, entries.size());
    for (Address at = keys + 64; const auto& [key, value] : entries) {
      put(at, string(key));
      put(at + 8, value);
      at += 16;
    }
    const Address made = new_tracked(dict_, 48);
    put(made + 16, entries.size());
    put(made + layout_.dict_keys, keys);
    return made;
  }

  const cpython::Layout layout_ = *cpython::layout_for(12, {});
  std::vector<std::byte> memory_;
  uint64_t used_ = 0;
  Address runtime_ = malloc(2048);
  Address interpreter_ = malloc(400'000);
  Address type_type_ = 0;
  Address string_ = 0;
  Address bytes_ = 0;
  Address list_ = 0;
  Address dict_ = 0;
  Address module_ = 0;
  Address globals_ = 0;
};

}  // namespace memwhy::graph
