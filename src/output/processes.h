// The wording for processes, ranks, nodes and devices.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analyze/finding.h"

namespace memwhy {

std::string name_of(const Process& process);  // "rank 1", "loader worker of rank 1", "ray::Trainer"
std::string devices_of(const Finding& finding);  // " on cuda:0", or nothing

// "all 8 ranks", "rank 1 only, of 8"
std::string members_of(const Finding& finding, const Diagnosis& diagnosis);

// The rank that needs far more or less memory than the rest.
std::optional<int> odd_rank(const Diagnosis& diagnosis);
std::vector<std::string> rank_remarks(const Diagnosis& diagnosis);

std::vector<std::string> device_lines(const Diagnosis& diagnosis);
std::vector<std::string> node_lines(const Diagnosis& diagnosis);

}  // namespace memwhy
