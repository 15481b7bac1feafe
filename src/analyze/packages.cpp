#include "analyze/packages.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "common/cpython/origin.h"

namespace memwhy {
namespace {

// Whether `path` is `folder`, a file in it, or the module of that name.
bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || path[folder.size()] == '/' ||
          (path[folder.size()] == '.' && path.find('/', folder.size()) == std::string_view::npos));
}

// The probe and the kernel may spell the folder of packages differently, as through a link.
std::string_view within_folder(std::string_view path) {
  const std::string_view folder = cpython::packages_folder_of(path);
  return folder.empty() ? std::string_view() : path.substr(folder.size());
}

const std::string& path_of(const Frame& frame) {
  return frame.language == Language::kPython ? frame.file : frame.library;
}

std::optional<Package> listed(const Evidence& evidence, std::string_view relative_path) {
  for (const Package& package : evidence.packages) {
    if (is_within(relative_path, within_folder(package.path))) return package;
  }
  return std::nullopt;
}

std::optional<Package> package_at(const Evidence& evidence, std::string_view path) {
  const std::string_view relative = within_folder(path);
  if (relative.empty()) return std::nullopt;
  return listed(evidence, relative)
      .value_or(Package{.name = std::string(relative.substr(0, relative.find_first_of("/.")))});
}

std::array<int, 4> numbers_of(std::string_view version) {
  std::array<int, 4> numbers{};
  const char* at = version.begin();
  for (int& number : numbers) {
    at = std::from_chars(at, version.end(), number).ptr;
    if (at == version.end() || *at++ != '.') break;
  }
  return numbers;
}

}  // namespace

bool is_in_package(const Frame& frame) { return !within_folder(path_of(frame)).empty(); }

std::optional<Package> package_of(const Evidence& evidence, const Frame& frame) {
  return package_at(evidence, path_of(frame));
}

std::optional<Package> package_of_name(const Evidence& evidence, std::string_view name) {
  std::string path(name);
  std::ranges::replace(path, '.', '/');
  if (!evidence.packages.empty()) return listed(evidence, path);
  const std::string top = path.substr(0, path.find('/'));
  for (const Frame& frame : evidence.frames) {
    if (!top.empty() && is_within(within_folder(frame.file), top)) return Package{.name = top};
  }
  return std::nullopt;
}

bool is_standard_module(const Evidence& evidence, std::string_view name) {
  const std::string top(name.substr(0, name.find('.')));
  const std::string folder = '/' + top + '/';
  const std::string file = '/' + top + '.';
  return std::ranges::any_of(evidence.frames, [&](const Frame& frame) {
    const std::string& path = path_of(frame);
    const size_t library = path.find("/python3.");
    return library != std::string::npos && !is_in_package(frame) && cpython::is_installed(path) &&
           (path.find(folder, library) != std::string::npos ||
            path.find(file, library) != std::string::npos);
  });
}

std::string qualified_name(const Frame& frame) {
  std::string module(within_folder(frame.file));
  module.resize(std::min({module.size(), module.rfind('.'), module.rfind("/__init__")}));
  std::ranges::replace(module, '/', '.');
  return module + '.' + frame.function;
}

std::optional<Package> package_of_library(const Evidence& evidence, std::string_view file) {
  const std::string ending = fmt::format("/{}", file);
  for (const Frame& frame : evidence.frames) {
    if (frame.library.ends_with(ending)) return package_of(evidence, frame);
  }
  return std::nullopt;
}

// Builds of one project differ in their endings: tensorflow-cpu, opencv-python-headless.
std::optional<Package> find_package(const Evidence& evidence, const Process& process,
                                    std::string_view name) {
  if (name == kPythonPackage) return interpreter_of(process);
  for (const std::string_view build : {"", "-cpu", "-gpu", "-headless"}) {
    const auto found =
        std::ranges::find(evidence.packages, fmt::format("{}{}", name, build), &Package::name);
    if (found != evidence.packages.end()) return *found;
  }
  return std::nullopt;
}

Package interpreter_of(const Process& process) {
  const uint32_t version = process.python_version;
  return {
      .name = std::string(kPythonPackage),
      .version = fmt::format("{}.{}.{}", version >> 24, version >> 16 & 0xff, version >> 8 & 0xff)};
}

std::string text_of(const Package& package) {
  return fmt::format("{}{}{}", package.name == kPythonPackage ? "Python" : package.name,
                     package.version.empty() ? "" : " ", package.version);
}

bool is_older(std::string_view version, std::string_view other) {
  return numbers_of(version) < numbers_of(other);
}

}  // namespace memwhy
