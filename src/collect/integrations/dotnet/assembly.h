// A .NET assembly's file, with its portable PDB.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "collect/descriptor.h"
#include "collect/integrations/dotnet/metadata.h"

namespace memwhy::dotnet {

struct Statement {
  uint32_t begin = 0;  // In its method's IL.
  std::string file;
  int line = 0;
  bool is_using = false;
};

// Each of its answers is empty if the file is missing or damaged.
class Assembly {
 public:
  explicit Assembly(std::filesystem::path path);

  // "TorchSharp.torch+Tensor", or "System.Collections.Generic.List`1".
  [[nodiscard]] std::string class_name(uint32_t token) const;
  [[nodiscard]] std::string_view field_name(uint32_t token) const;

  // In order. The PDB is read when this is first called.
  std::vector<Statement> statements_of(uint32_t method);

  // Where a method first calls one of this name, from an offset in its IL up to another.
  [[nodiscard]] std::optional<uint32_t> find_call(uint32_t method, std::string_view callee,
                                                  uint32_t begin, uint32_t end) const;

 private:
  struct Directory {
    uint32_t address;
    uint32_t size;
  };

  [[nodiscard]] Directory directory(size_t number) const;
  // `address` is as it would be once the file is loaded.
  [[nodiscard]] std::string read(uint32_t address, size_t size) const;
  [[nodiscard]] std::string read_metadata() const;
  [[nodiscard]] std::vector<uint32_t> using_blocks_of(uint32_t method) const;
  [[nodiscard]] std::string_view method_name(uint32_t token) const;
  void open_pdb();

  std::filesystem::path path_;
  Descriptor file_;
  std::string headers_;
  Metadata metadata_;
  std::optional<Metadata> pdb_;
};

}  // namespace memwhy::dotnet
