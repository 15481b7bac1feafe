// Reads quantities as people type them. Each throws Failure, with a message that names `option`.
#pragma once

#include <string>
#include <string_view>

#include "model/units.h"

namespace memwhy {

// 8G, 8 GiB, 8gb, 1.5g, 8589934592. Units are powers of 1,024, as for Docker and Slurm.
Bytes parse_size(std::string_view option, const std::string& text);
bool is_size_unit(const std::string& text);

// The same, or 50% of `limit`, which is 0 if it is not known.
Bytes parse_size_or_share(std::string_view option, const std::string& text, Bytes limit);

// 10M/min, 1G per hour, 64K/step
Rate parse_rate(std::string_view option, const std::string& text);

// 30, 30s, 2 minutes, 1m30s, 0:01:30
Seconds parse_duration(std::string_view option, const std::string& text);
bool is_time_unit(const std::string& text);

// TERM, SIGUSR1, 10
int parse_signal(std::string_view option, const std::string& text);

}  // namespace memwhy
