// What precedes each of the heap's blocks.
//
// A library loaded with RTLD_DEEPBIND hands our blocks straight to glibc's free and realloc. So
// the header ends as glibc's does for a block that has a mapping to itself, and glibc unmaps
// exactly the block's pages. The heap notices the hole later.
#pragma once

#include <cstddef>
#include <cstdint>

#include "injected/heap/core/extents.h"

namespace memwhy::heap {

struct Header {
  static constexpr size_t kRoom = 64;  // glibc wants a power of two, and tensors a cache line.
  static constexpr size_t kGlibcPart = 16;
  static constexpr size_t kIsMapped = 2;

  Header* next_deferred;
  Extents::Id extent;
  size_t usable;
  uint64_t seal;
  size_t glibc_offset;
  size_t glibc_size;

  static Header& of(void* block) { return static_cast<Header*>(block)[-1]; }

  // It no longer matches once glibc has resized the block, which is then glibc's.
  [[nodiscard]] uint64_t seal_by(const void* heap) const {
    const auto mix = [](uint64_t bits) { return bits * 0x9e3779b97f4a7c15; };
    return mix(mix(reinterpret_cast<uintptr_t>(this) ^ glibc_size) ^
               reinterpret_cast<uintptr_t>(heap));
  }
};
static_assert(sizeof(Header) <= Header::kRoom);

}  // namespace memwhy::heap
