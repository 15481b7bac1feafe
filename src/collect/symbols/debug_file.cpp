#include "collect/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <span>
#include <vector>

#include "collect/symbols/unpacked_size.h"
#include "collect/symbols/untrusted_file.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

constexpr char kDebugFolder[] = "/usr/lib/debug";

using BuildId = std::span<const unsigned char>;

// A debug file from another build would give wrong lines. The checksum needs the whole file read,
// so it counts only if there is no build id.
struct Identity {
  BuildId build_id;
  GElf_Word crc = 0;
};

struct Found {
  Descriptor file;
  std::string path;  // As the job sees it.
};

// elfutils gives a size of -1 on error.
BuildId as_build_id(const void* bytes, ssize_t size) {
  return size > 0 ? BuildId(static_cast<const unsigned char*>(bytes), size) : BuildId();
}

bool has_identity(Elf* elf, const Identity& wanted) {
  if (!wanted.build_id.empty()) {
    const void* id = nullptr;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return std::ranges::equal(as_build_id(id, size), wanted.build_id);
  }
  size_t size = 0;
  const auto* bytes = reinterpret_cast<const Bytef*>(elf_rawfile(elf, &size));
  return size <= kMostBytesAtOnce && crc32_z(0, bytes, size) == wanted.crc;
}

// Tries the place that the build id names, and then `paths`.
Found search(const std::string& jobs_root, const Identity& wanted, std::vector<std::string> paths) {
  if (const BuildId id = wanted.build_id; !id.empty()) {
    paths.insert(paths.begin(), fmt::format("{}/.build-id/{:02x}/{:02x}.debug", kDebugFolder, id[0],
                                            fmt::join(id.subspan(1), "")));
  }
  for (const std::string& root : {jobs_root, std::string()}) {
    for (const std::string& path : paths) {
      Descriptor file = open_regular_file(root + path);
      const ElfHandle elf = open_elf(file);
      if (!elf || !has_identity(elf.get(), wanted)) continue;
      const UnpackedSize size = unpacked_size(elf.get());
      if (size.dwarf + size.symbols <= kMostBytesAtOnce) return {std::move(file), path};
    }
  }
  return {};
}

bool has_debug_file(Dwfl_Module* module) {
  Dwarf_Addr bias = 0;
  dwfl_module_info(module, nullptr, nullptr, nullptr, &bias, nullptr, nullptr, nullptr);
  return bias != static_cast<Dwarf_Addr>(-1);
}

}  // namespace

const Dwfl_Callbacks DebugFileFinder::kCallbacks{.find_debuginfo = find};

void DebugFileFinder::enable_for(Dwfl_Module* module) {
  void** user_data = nullptr;
  dwfl_module_info(module, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  *user_data = this;
}

bool DebugFileFinder::attach_shared_file(Dwfl_Module* module, Dwarf* dwarf) {
  const char* link = nullptr;
  const void* id = nullptr;
  const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id);
  if (size <= 0) return true;
  const char* path = nullptr;
  const char* debug_path = nullptr;
  dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr, nullptr, &path, &debug_path);
  const fs::path folder = fs::path(debug_path != nullptr ? debug_path : path).parent_path();
  shared_file_ = search(root_, {as_build_id(id, size)}, {folder / link}).file;
  if (shared_file_) shared_dwarf_.reset(dwarf_begin(shared_file_.get(), DWARF_C_READ));
  if (!shared_dwarf_ || dwelf_dwarf_gnu_debugaltlink(shared_dwarf_.get(), &link, &id) > 0)
    return false;
  dwarf_setalt(dwarf, shared_dwarf_.get());
  return true;
}

// libdwfl takes over the descriptor, and frees `found_path`.
int DebugFileFinder::find(Dwfl_Module* module, void** finder, const char* /*name*/,
                          Dwarf_Addr /*base*/, const char* path, const char* debuglink,
                          GElf_Word crc, char** found_path) {
  // A call after the DWARF was found asks for the shared file.
  if (*finder == nullptr || has_debug_file(module)) return -1;
  std::vector<std::string> paths;
  if (debuglink != nullptr) {
    const std::string folder = fs::path(path).parent_path();
    for (const std::string& place : {folder, folder + "/.debug", kDebugFolder + folder})
      paths.push_back(place + '/' + debuglink);
    std::erase(paths, path);  // The link may be the library's own name, and the build id is too.
  }
  const unsigned char* id = nullptr;
  GElf_Addr unused = 0;
  const int size = dwfl_module_build_id(module, &id, &unused);
  Found found = search(static_cast<DebugFileFinder*>(*finder)->root_, {as_build_id(id, size), crc},
                       std::move(paths));
  if (found.file) *found_path = strdup(found.path.c_str());
  return found.file.release();
}

}  // namespace memwhy
