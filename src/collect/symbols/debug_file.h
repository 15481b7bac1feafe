// Finds the files that hold a stripped library's symbols and DWARF, on local disks only.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <string>
#include <utility>

#include "collect/descriptor.h"

namespace memwhy {

// Serves one libdwfl module, and must outlive its session.
//
// For /opt/lib.so, with the build id ab12 and the debuglink lib.debug, the places are:
//
//   /usr/lib/debug/.build-id/ab/12.debug
//   /opt/lib.debug
//   /opt/.debug/lib.debug
//   /usr/lib/debug/opt/lib.debug
//
// elfutils' own searches are not used. They hang on a FIFO, and the standard one ends by asking the
// servers in DEBUGINFOD_URLS.
class DebugFileFinder {
 public:
  // For dwfl_begin.
  static const Dwfl_Callbacks kCallbacks;

  // `root` leads to the job's own "/", which is searched before ours.
  explicit DebugFileFinder(std::string root) : root_(std::move(root)) {}
  DebugFileFinder(const DebugFileFinder&) = delete;
  DebugFileFinder& operator=(const DebugFileFinder&) = delete;

  // Without this call, no debug file is sought for the module.
  void enable_for(Dwfl_Module* module);

  // dwz moves what several files have in common to a shared one. False if `dwarf` needs one that is
  // missing. It must then not be read, as libdw would begin a search of its own.
  bool attach_shared_file(Dwfl_Module* module, Dwarf* dwarf);

 private:
  static int find(Dwfl_Module* module, void** finder, const char* name, Dwarf_Addr base,
                  const char* path, const char* debuglink, GElf_Word crc, char** found_path);

  std::string root_;
  Descriptor shared_file_;
  std::unique_ptr<Dwarf, decltype(&dwarf_end)> shared_dwarf_{nullptr, dwarf_end};
};

}  // namespace memwhy
