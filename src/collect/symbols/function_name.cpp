#include "collect/symbols/function_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

namespace memwhy {

std::string readable_symbol(const char* symbol) {
  char* demangled = std::string_view(symbol).starts_with("_Z")
                        ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                        : nullptr;
  std::string name = demangled != nullptr ? shorten_function(demangled) : symbol;
  std::free(demangled);
  return name;
}

std::string readable_variable(const char* symbol) {
  constexpr std::string_view kHash = "::h0123456789abcdef";
  const std::string_view text = symbol;
  std::string name = readable_symbol(std::string(text.substr(0, text.find('.'))).c_str());
  if (name.size() > kHash.size() && name.rfind("::h") == name.size() - kHash.size())
    name.resize(name.size() - kHash.size());
  return name;
}

std::string shorten_function(std::string_view demangled) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  for (size_t at = 0; at < demangled.size(); ++at) {
    const char letter = demangled[at];
    if (depth == 0 && demangled.substr(at).starts_with(kAnonymous)) {
      at += kAnonymous.size() - 1;
    } else if (depth == 0 && name.ends_with("operator")) {
      const size_t end = std::min(demangled.find('(', at + 1), demangled.size());
      name += demangled.substr(at, std::min(end, demangled.find('<', at + 2)) - at);
      at = end - 1;
    } else if (letter == '<' || letter == '(' || letter == '[') {
      ++depth;
    } else if (letter == '>' || letter == ')' || letter == ']') {
      depth = std::max(0, depth - 1);
    } else if (depth == 0 && demangled.substr(at).starts_with(" const")) {
      at += 5;
    } else if (depth == 0 && letter == ' ') {
      const size_t next = demangled.find_first_not_of(" &", at);
      if (next != std::string_view::npos && demangled[next] != '[') name.clear();
    } else if (depth == 0 && letter != '&') {
      name += letter;
    }
  }
  return name;
}

}  // namespace memwhy
