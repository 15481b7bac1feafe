// Makes the names of native functions short enough for a report.
#pragma once

#include <string>
#include <string_view>

namespace memwhy {

// Demangles and shortens a C++, Rust or Cython symbol. Any other is returned as it is.
std::string readable_symbol(const char* symbol);

// The same for a variable. It loses the number that the compiler adds.
std::string readable_variable(const char* symbol);

// Drops a demangled name's return type, template arguments and parameters.
std::string shorten_function(std::string_view demangled);

}  // namespace memwhy
