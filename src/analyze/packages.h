// Which installed package a frame, a module or a library is from. In a recording that lists no
// packages, one is named after its folder and has no version.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/evidence.h"

namespace memwhy {

// The interpreter and its standard library go by this name.
inline constexpr std::string_view kPythonPackage = "python";

bool is_in_package(const Frame& frame);
std::optional<Package> package_of(const Evidence& evidence, const Frame& frame);
// `name` is a module's or a class's, with its dots.
std::optional<Package> package_of_name(const Evidence& evidence, std::string_view name);
// Only one that some frame is from can be known.
bool is_standard_module(const Evidence& evidence, std::string_view name);
// "pandas.io.json.dumps", for a Python frame in a package.
std::string qualified_name(const Frame& frame);
// `file` has no folder.
std::optional<Package> package_of_library(const Evidence& evidence, std::string_view file);
// By pip's name for it.
std::optional<Package> find_package(const Evidence& evidence, const Process& process,
                                    std::string_view name);
Package interpreter_of(const Process& process);

// "pandas 1.3.5"
std::string text_of(const Package& package);

// By their numbers alone, so 2.0rc1 and 2.0+cpu count as 2.0.
bool is_older(std::string_view version, std::string_view other);

}  // namespace memwhy
