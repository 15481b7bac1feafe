// Tells how much elfutils would unpack for a file. It unpacks whole sections, with no limit.
#pragma once

#include <libelf.h>

#include <cstdint>

namespace memwhy {

// The most that is unpacked or checksummed in one go. Either takes time and memory in proportion,
// and no reading is made meanwhile.
constexpr uint64_t kMostBytesAtOnce = uint64_t{256} << 20;

// Of the compressed sections only. Counting may stop once it is past the limit.
struct UnpackedSize {
  uint64_t dwarf = 0;
  uint64_t symbols = 0;
};

UnpackedSize unpacked_size(Elf* elf);

}  // namespace memwhy
