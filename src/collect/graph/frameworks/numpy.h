// NumPy's arrays. What is read here is part of its ABI, in versions 1 and 2.
#pragma once

#include "collect/graph/memory/memory.h"

namespace memwhy::graph {

class NumpyArray {
 public:
  static constexpr int kBaseField = 48;
  static constexpr int kTypeField = 56;

  NumpyArray(Memory& memory, Address object) : memory_(memory), object_(object) {}

  [[nodiscard]] Address data() const { return memory_.load(object_ + 16); }
  [[nodiscard]] Address base() const { return memory_.load(object_ + kBaseField); }
  [[nodiscard]] Address element_type() const { return memory_.load(object_ + kTypeField); }
  // A StringDType, which owns the text of its array.
  [[nodiscard]] bool has_text_in_type() const { return letter() == 'T'; }
  [[nodiscard]] bool has_objects() const { return letter() == 'O'; }

  [[nodiscard]] uint64_t count() const {
    const Address shape = memory_.load(object_ + 32);
    uint64_t product = 1;
    for (uint32_t axis = 0; axis < memory_.load<uint32_t>(object_ + 24) % 65; ++axis)
      product *= memory_.load(shape + 8 * uint64_t{axis});
    return product;
  }

  // 0 for text and for records.
  [[nodiscard]] uint64_t bytes() const {
    constexpr std::string_view kBySize[] = {"?bB", "hHe", "iIf", "lLqQdFOmM", "gD"};
    for (size_t power = 0; power < std::size(kBySize); ++power) {
      if (kBySize[power].find(letter()) != std::string_view::npos) return count() << power;
    }
    return 0;
  }

 private:
  [[nodiscard]] char letter() const { return memory_.load<char>(element_type() + 25); }

  Memory& memory_;
  Address object_;
};

}  // namespace memwhy::graph
