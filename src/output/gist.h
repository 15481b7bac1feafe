// What a reader who stops after three lines has to know.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyze/finding.h"

namespace memwhy {

// A few short lines that follow the conclusion: where the trouble is, and what to do.
std::vector<std::string> gist_of(const Evidence& evidence, const Diagnosis& diagnosis);

// The first remedy that a piece of advice offers, in as many whole sentences as fit two lines.
std::string_view opening_of(std::string_view advice);

}  // namespace memwhy
