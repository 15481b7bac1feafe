// Whose code a Python file is, by its name. The probe and the diagnosis must agree on it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace memwhy::cpython {

inline bool is_installed(std::string_view path) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"/site-packages/", "/dist-packages/", "/lib/python3",
                                              "/lib64/python3", "/lib/memwhy/", "/python/memwhy/"},
      [path](std::string_view folder) { return path.find(folder) != std::string_view::npos; });
}

// "/venv/lib/python3.11/site-packages/" for a file in that folder. Empty for any other.
inline std::string_view packages_folder_of(std::string_view path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const size_t at = path.find(folder); at != std::string_view::npos)
      return {path.begin(), path.begin() + at + folder.size()};
  }
  return {};
}

enum class Origin : uint8_t { kUser, kInstalled, kImportSystem, kGenerated };

inline Origin origin_of(std::string_view file) {
  if (file.starts_with("<frozen importlib")) return Origin::kImportSystem;
  if (file.starts_with("<ipython-input") || file == "<stdin>") return Origin::kUser;
  if (file.empty() || file.starts_with('<')) return Origin::kGenerated;
  const bool is_launcher = file.find("/bin/") != std::string_view::npos && !file.ends_with(".py");
  return is_launcher || is_installed(file) ? Origin::kInstalled : Origin::kUser;
}

}  // namespace memwhy::cpython
