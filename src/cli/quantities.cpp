#include "cli/quantities.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <csignal>
#include <optional>
#include <sstream>

#include "supervise/failure.h"
#include "supervise/job/signal_names.h"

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

std::string singular(const std::string& unit) {
  return unit.size() > 2 && unit.ends_with('s') ? unit.substr(0, unit.size() - 1) : unit;
}

std::optional<double> bytes_in(const std::string& typed) {
  constexpr std::array<std::string_view, 4> kWords = {"kilobyte", "megabyte", "gigabyte",
                                                      "terabyte"};
  const std::string unit = singular(typed);
  if (unit == "b" || unit == "byte") return 1;
  const size_t power = unit.empty() ? std::string::npos : std::string_view("kmgt").find(unit[0]);
  if (power == std::string::npos) return std::nullopt;
  const std::string rest = unit.substr(1);
  if (!rest.empty() && rest != "b" && rest != "i" && rest != "ib" && unit != kWords[power])
    return std::nullopt;
  return std::pow(1024, power + 1);
}

std::optional<Seconds> seconds_in(const std::string& typed) {
  const std::string unit = singular(typed);
  if (unit == "ms") return 1e-3;
  if (unit == "s" || unit == "sec" || unit == "second") return 1;
  if (unit == "m" || unit == "min" || unit == "minute") return 60;
  if (unit == "h" || unit == "hr" || unit == "hour") return 3600;
  if (unit == "d" || unit == "day") return 86400;
  return std::nullopt;
}

// 1:30:00, or minutes and seconds, as Slurm has them.
std::optional<Seconds> clock_time(const std::string& text) {
  Seconds sum = 0;
  std::istringstream fields(text + ':');
  for (std::string field; std::getline(fields, field, ':');) {
    const auto [number, unit] = split(field);
    if (!number || !unit.empty() || (sum > 0 && *number >= 60)) return std::nullopt;
    sum = 60 * sum + *number;
  }
  return std::ranges::count(text, ':') <= 2 ? std::optional(sum) : std::nullopt;
}

// 1h 30m
std::optional<Seconds> sum_of_times(std::string text) {
  std::optional<Seconds> sum;
  while (!text.empty()) {
    const auto [number, rest] = split(text);
    const size_t next = std::min(rest.find_first_of("0123456789"), rest.size());
    const auto scale = seconds_in(folded(rest.substr(0, next)));
    if (!number || !scale) return std::nullopt;
    sum = sum.value_or(0) + *number * *scale;
    text = rest.substr(next);
  }
  return sum;
}

[[noreturn]] void refuse(std::string_view option, const std::string& text, std::string_view why) {
  throw Failure(kBadInput, fmt::format("{} '{}' {}", option, text, why));
}

}  // namespace

bool is_size_unit(const std::string& text) { return bytes_in(folded(text)).has_value(); }

Bytes parse_size(std::string_view option, const std::string& text) {
  auto [number, unit] = split(text);
  // Kubernetes writes 129e6.
  if (number && unit.starts_with('e')) {
    if (const auto [power, rest] = split(unit.substr(1)); power && rest.empty()) {
      *number *= std::pow(10, *power);
      unit.clear();
    }
  }
  if (number == 0 && unit.empty()) return 0;
  // A smaller number could be meant as MiB, as Slurm has it, or as KiB, as ulimit has.
  constexpr double kLeastPlainSize = 16 * kMiB;
  if (number && unit.empty() && *number < kLeastPlainSize)
    refuse(option, text, "has no unit; write it as in 512M or 8G");
  const auto scale = unit.empty() ? 1 : bytes_in(unit);
  if (!number || !scale || *number * *scale > 0x1p48)
    refuse(option, text, "is not a size; write it as in 512M or 1.5G");
  return std::llround(*number * *scale);
}

Bytes parse_size_or_share(std::string_view option, const std::string& text, Bytes limit) {
  const auto [number, unit] = split(text);
  if (unit != "%") return parse_size(option, text);
  if (!number || *number > 100) refuse(option, text, "is not a share; write it as in 50%");
  if (limit == 0) refuse(option, text, "is a share of the memory limit, which is not known");
  return std::llround(*number / 100 * static_cast<double>(limit));
}

Rate parse_rate(std::string_view option, const std::string& typed) {
  std::string text = folded(typed);
  if (text == "0") return {};
  constexpr std::string_view kPer = " per ";
  if (const size_t per = text.find(kPer); per != std::string::npos)
    text.replace(per, kPer.size(), 1, '/');
  const size_t slash = text.find('/');
  const std::string unit = slash == std::string::npos ? "" : folded(text.substr(slash + 1));
  const bool is_per_step = unit == "step";
  const auto time = is_per_step ? 1 : seconds_in(unit);
  if (!time) refuse(option, typed, "is not a rate; write it as in 10M/min, 1G/h or 64K/step");
  return {
      static_cast<double>(parse_size(option, typed.substr(typed.find_first_not_of(' '), slash))) /
          *time,
      is_per_step};
}

bool is_time_unit(const std::string& text) { return seconds_in(folded(text)).has_value(); }

Seconds parse_duration(std::string_view option, const std::string& text) {
  if (const auto time = clock_time(text)) return *time;
  // Slurm writes days first, as in 1-12:00:00.
  if (const size_t dash = text.find('-');
      dash != std::string::npos && std::ranges::count(text, ':') == 2) {
    const auto days = sum_of_times(text.substr(0, dash) + 'd');
    if (const auto time = clock_time(text.substr(dash + 1)); days && time) return *days + *time;
  }
  if (const auto time = sum_of_times(text)) return *time;
  refuse(option, text, "is not a time; write it as in 30s, 2min or 1m30s");
}

int parse_signal(std::string_view option, const std::string& text) {
  const std::string name = folded(text);
  for (int signal = 1; signal < NSIG; ++signal) {
    const std::string known = folded(signal_name(signal));
    if (name == std::to_string(signal) || name == known || name == "sig" + known) return signal;
  }
  refuse(option, text, "is not a signal; write it as in TERM or USR1");
}

}  // namespace memwhy
