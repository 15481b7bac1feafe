// Reads quantities as people type them. Each throws Failure, with a message that names `option`.
#pragma once

#include <string>
#include <string_view>

#include "model/units.h"

namespace memwhy {

// 8G, 8 GiB, 8gb, 1.5g. Units are powers of 1,024, as for Docker and Slurm.
Bytes parse_size(std::string_view option, const std::string& text);
bool is_size_unit(const std::string& text);

// 10M/min, in bytes a second.
double parse_rate(std::string_view option, const std::string& text);

// 30, 30s, 2min
Seconds parse_duration(std::string_view option, const std::string& text);

// TERM, SIGUSR1, 10
int parse_signal(std::string_view option, const std::string& text);

}  // namespace memwhy
