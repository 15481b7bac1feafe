#include "cli/quantities.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstring>
#include <optional>

#include "supervise/failure.h"

namespace memwhy {
namespace {

std::string folded(std::string text) {
  for (char& letter : text)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  text.erase(0, text.find_first_not_of(' '));
  return text.erase(text.find_last_not_of(' ') + 1);
}

struct Quantity {
  std::optional<double> number;
  std::string unit;
};

Quantity split(const std::string& typed) {
  const std::string text = folded(typed);
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + digits, number);
  const bool is_number = error == std::errc() && end == text.data() + digits;
  return {is_number ? std::optional(number) : std::nullopt, folded(text.substr(digits))};
}

std::optional<double> bytes_in(const std::string& unit) {
  if (unit == "b") return 1;
  const size_t power = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  if (power == std::string::npos) return std::nullopt;
  const std::string rest = unit.substr(1);
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib") return std::nullopt;
  return std::pow(1024, power + 1);
}

std::optional<Seconds> seconds_in(const std::string& unit) {
  if (unit == "s" || unit == "sec") return 1;
  if (unit == "m" || unit == "min") return 60;
  if (unit == "h" || unit == "hour") return 3600;
  if (unit == "d" || unit == "day") return 86400;
  return std::nullopt;
}

[[noreturn]] void refuse(std::string_view option, const std::string& text, std::string_view why) {
  throw Failure(kBadInput, fmt::format("{} '{}' {}", option, text, why));
}

}  // namespace

bool is_size_unit(const std::string& text) { return bytes_in(folded(text)).has_value(); }

Bytes parse_size(std::string_view option, const std::string& text) {
  const auto [number, unit] = split(text);
  if (number == 0 && unit.empty()) return 0;
  if (number && unit.empty()) refuse(option, text, "has no unit; write it as in 512M or 8G");
  const auto scale = bytes_in(unit);
  if (!number || !scale || *number * *scale > 0x1p48)
    refuse(option, text, "is not a size; write it as in 512M or 1.5G");
  return std::llround(*number * *scale);
}

double parse_rate(std::string_view option, const std::string& text) {
  if (folded(text) == "0") return 0;
  const size_t slash = text.find('/');
  const auto time = seconds_in(slash == std::string::npos ? "" : folded(text.substr(slash + 1)));
  if (!time) refuse(option, text, "is not a rate; write it as in 10M/min, 1G/h or 64K/s");
  return static_cast<double>(parse_size(option, text.substr(0, slash))) / *time;
}

Seconds parse_duration(std::string_view option, const std::string& text) {
  const auto [number, unit] = split(text);
  const auto scale = unit.empty() ? 1 : seconds_in(unit);
  if (!number || !scale) refuse(option, text, "is not a time; write it as in 30s or 2min");
  return *number * *scale;
}

int parse_signal(std::string_view option, const std::string& text) {
  const std::string name = folded(text);
  for (int signal = 1; signal < NSIG; ++signal) {
    const std::string known = sigabbrev_np(signal) != nullptr ? folded(sigabbrev_np(signal)) : "";
    if (name == std::to_string(signal) ||
        (!known.empty() && (name == known || name == "sig" + known)))
      return signal;
  }
  refuse(option, text, "is not a signal; write it as in TERM or USR1");
}

}  // namespace memwhy
