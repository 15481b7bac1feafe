#include "collect/symbols/unpacked_size.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <lzma.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace memwhy {
namespace {

// What an xz stream says of its size is checked only at its end, so the bytes are counted.
uint64_t size_of_xz(const Elf_Data* packed) {
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed == nullptr || packed->d_buf == nullptr) return 0;
  lzma_ret state = lzma_auto_decoder(&stream, kMostBytesAtOnce, 0);
  stream.next_in = static_cast<const uint8_t*>(packed->d_buf);
  stream.avail_in = packed->d_size;
  std::array<uint8_t, 1 << 14> scratch{};
  while (state == LZMA_OK && stream.total_out <= kMostBytesAtOnce) {
    stream.next_out = scratch.data();
    stream.avail_out = scratch.size();
    state = lzma_code(&stream, LZMA_RUN);
  }
  const uint64_t size = state == LZMA_MEMLIMIT_ERROR ? UINT64_MAX : stream.total_out;
  lzma_end(&stream);
  return size;
}

uint64_t size_of(Elf_Scn* section, std::string_view name) {
  if (GElf_Chdr header{}; gelf_getchdr(section, &header) != nullptr) return header.ch_size;
  if (name.find(".zdebug") != std::string_view::npos)
    return std::max<ssize_t>(dwelf_scn_gnu_compressed_size(section), 0);
  // Fedora keeps a stripped file's symbols there.
  return name == ".gnu_debugdata" ? size_of_xz(elf_rawdata(section, nullptr)) : 0;
}

}  // namespace

UnpackedSize unpacked_size(Elf* elf) {
  UnpackedSize sizes;
  size_t names = 0;
  elf_getshdrstrndx(elf, &names);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* text = elf_strptr(elf, names, header.sh_name);
    const std::string_view name = text != nullptr ? text : "";
    const bool is_dwarf = header.sh_type == SHT_PROGBITS && name != ".gnu_debugdata";
    uint64_t& sum = is_dwarf ? sizes.dwarf : sizes.symbols;
    if (sum <= kMostBytesAtOnce) sum += std::min(size_of(section, name), kMostBytesAtOnce + 1);
  }
  return sizes;
}

}  // namespace memwhy
