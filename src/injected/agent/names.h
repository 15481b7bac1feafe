// Puts references and types into the words that a person would type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/protocol/search.h"
#include "injected/agent/python.h"

namespace memwhy::agent {

// Appends to a fixed buffer, and drops what does not fit.
class Text {
 public:
  explicit Text(std::span<char> buffer) : buffer_(buffer) { buffer_[0] = '\0'; }

  void add(std::string_view text);
  void add(Python& python, Object string) { used_ += python.read_text(string, rest()); }
  void add_class(const char* mangled) { used_ += demangle_class(mangled, rest()); }
  void clear() { buffer_[used_ = 0] = '\0'; }
  [[nodiscard]] bool empty() const { return used_ == 0; }

 private:
  [[nodiscard]] std::span<char> rest() const { return buffer_.subspan(used_); }

  std::span<char> buffer_;
  size_t used_ = 0;
};

// The object's type and then its bases, with their modules, separated by spaces.
void name_type(Python& python, Object object, Text& text);

// Whether `dict` holds the attributes of `owner`.
bool is_attribute_dict(Python& python, Object owner, Object dict);

// How `child` follows from `parent`. `position` is where the walk found it, if it knows. A key is
// named only if it is a word from the source code or, with `may_quote`, plain numbers.
protocol::Link name_link(Python& python, Object parent, Object child, uint32_t position,
                         bool may_quote, Text& label);

// The same, where `dict` holds globals or attributes.
protocol::Link name_attribute(Python& python, Object dict, Object child, uint32_t position,
                              Text& label);

}  // namespace memwhy::agent
