// What is added to the job's environment. Each throws Failure if memwhy's libraries are unusable.
#pragma once

#include <map>
#include <string>

namespace memwhy {

using Variables = std::map<std::string, std::string>;

// Its value in our own environment, or nothing.
std::string inherited(const char* variable);

bool has_installed_file(std::string_view name);
// The path of one of the files that are installed for the job.
std::string installed_file(std::string_view name);
std::string heap_path();

// `policy` is "steady" or "lean".
Variables variables_for_heap(const std::string& policy);

// `heap` is a policy, or "system".
Variables variables_for_probe(const std::string& heap);

}  // namespace memwhy
