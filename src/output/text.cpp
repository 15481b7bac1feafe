#include "output/text.h"

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <fstream>

namespace memwhy {
namespace {

bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

size_t columns(std::string_view text) {
  return text.size() - std::ranges::count_if(text, is_continuation);
}

// The length of the first character if it is safe to print, or else 0.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead != 0x7f ? 1 : 0;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t point = lead & 0x7fU >> length;
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  const bool steers = (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point < 0xa0 || steers ? 0 : length;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    safe += length == 0 ? "?" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

std::string wrap(std::string_view text, size_t indent, size_t width) {
  std::string wrapped;
  for (size_t column = indent; !text.empty();) {
    const size_t start = std::min(text.find_first_not_of(' '), text.size());
    const size_t code_end =
        text.substr(start).starts_with('`') ? text.find('`', start + 1) : text.npos;
    std::string_view word =
        text.substr(0, text.find(' ', code_end == text.npos ? start : code_end));
    text.remove_prefix(word.size());
    if (column > indent && column + columns(word) > width) {
      wrapped += '\n' + std::string(indent, ' ');
      word.remove_prefix(start);
      column = indent;
    }
    wrapped += word;
    column += columns(word);
  }
  return wrapped;
}

std::optional<std::string> indented_source_line(const std::string& file, int line,
                                                int64_t unix_time) {
  constexpr off_t kLargestSource = 8 << 20;
  struct stat info {};
  if (stat(file.c_str(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0 ||
      info.st_size > kLargestSource || info.st_mtime > unix_time) {
    return {};
  }
  std::ifstream source(file);
  std::string text;
  for (int at = 0; at < line; ++at) {
    if (!std::getline(source, text)) return {};
  }
  return spaced(text);
}

std::string source_line(const Frame& frame, int64_t unix_time) {
  std::string text = frame.cell
                         ? spaced(frame.source)
                         : indented_source_line(frame.file, frame.line, unix_time).value_or("");
  return text.erase(0, text.find_first_not_of(' '));
}

std::string spaced(std::string line) {
  for (size_t tab = 0; (tab = line.find('\t', tab)) != std::string::npos;)
    line.replace(tab, 1, "    ");
  return line.erase(line.find_last_not_of(" \r") + 1);
}

}  // namespace memwhy
