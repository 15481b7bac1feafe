// What is added to the job's environment. Each throws Failure if memwhy's libraries are unusable.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace memwhy {

using Variables = std::map<std::string, std::string>;

// The path of one of the files that are installed for the job.
std::string installed_file(std::string_view name);
std::string heap_path();

// `policy` is "steady" or "lean".
Variables variables_for_heap(const std::string& policy);

// `heap` is a policy, or "system".
Variables variables_for_probe(const std::string& heap);

// For --force-gc, on the heap. It also tells the user of the risk.
void force_dotnet_collections(Variables& variables);

// Has .NET list the methods that it compiles, unless the user has settings of their own for that.
// It returns the folder, which exists once a runtime has started.
std::optional<std::string> ask_for_perf_maps(Variables& variables);

}  // namespace memwhy
