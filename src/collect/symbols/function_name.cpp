#include "collect/symbols/function_name.h"

#include <cxxabi.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>

// libiberty's header clashes with glibc's in C++.
extern "C" char* rust_demangle(const char* mangled, int options);

namespace memwhy {
namespace {

// "<a::B<T> as c::D>::run::<U>" gives "a::B::run".
std::string shorten_rust(std::string_view name) {
  std::string text;
  int depth = 0;
  int kept_depth = 0;  // The type in "<Type as Trait>" is kept, and all other brackets are not.
  for (size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = name.substr(at);
    if (rest.starts_with("->")) {
      ++at;
    } else if (rest.starts_with('<')) {
      kept_depth += ++depth == 1 && text.empty() ? 1 : 0;
    } else if (rest.starts_with('>')) {
      kept_depth = std::min(kept_depth, depth = std::max(0, depth - 1));
    } else if (depth == kept_depth && rest.starts_with(" as ")) {
      kept_depth = 0;
    } else if (depth == kept_depth) {
      text += rest.front();
    }
  }
  for (size_t at = 0; (at = text.find("::::")) != std::string::npos;) text.erase(at, 2);
  if (text.ends_with("::")) text.resize(text.size() - 2);
  return text;
}

// Cython's "__pyx_f_5spacy_5vocab_5Vocab__new_lexeme" gives "spacy.vocab.Vocab._new_lexeme". Each
// scope has its length before it, and a method may have its number.
std::string shorten_cython(std::string_view name) {
  const size_t first = name.find_first_of("123456789");
  if (!name.starts_with("__pyx_") || first == std::string_view::npos || name[first - 1] != '_' ||
      name.starts_with("__pyx_fuse"))
    return std::string(name);
  std::string_view rest = name.substr(first);
  std::string text;
  while (true) {
    size_t length = 0;
    rest.remove_prefix(std::from_chars(rest.begin(), rest.end(), length).ptr - rest.begin());
    if (length == 0 || length + 1 >= rest.size() || rest[length] != '_') return text.append(rest);
    text.append(rest.substr(0, length)).push_back('.');
    rest.remove_prefix(length + 1);
  }
}

}  // namespace

std::string readable_symbol(const char* symbol) {
  const std::string_view text = symbol;
  const std::string own(text.substr(0, text.find(".llvm.")));
  using Text = std::unique_ptr<char, decltype(&std::free)>;
  // Rust's older names are also valid C++ ones, so it comes first.
  if (const Text rust{rust_demangle(own.c_str(), 0), std::free}) return shorten_rust(rust.get());
  const Text cxx{
      own.starts_with("_Z") ? abi::__cxa_demangle(own.c_str(), nullptr, nullptr, nullptr) : nullptr,
      std::free};
  const std::string name = cxx ? shorten_function(cxx.get()) : symbol;
  return shorten_cython(name);
}

std::string readable_variable(const char* symbol) {
  const std::string_view text = symbol;
  return readable_symbol(std::string(text.substr(0, text.find('.'))).c_str());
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
