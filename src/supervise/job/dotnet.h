// The variables that reach a .NET runtime. Any job may start one at some point, and no other
// program reads them.
#pragma once

#include <optional>
#include <string>

#include "supervise/job/environment.h"

namespace memwhy {

// Each does nothing if its file is missing from the installation.
void add_dotnet_hook(Variables& variables);
void add_dotnet_profiler(Variables& variables);  // The one that gives lines and names.

// For --force-gc, on the heap. It also tells the user of the risk.
void force_dotnet_collections(Variables& variables);

// Has .NET list the methods that it compiles, unless the user has settings of their own for that.
// It returns the folder, which exists once a runtime has started.
std::optional<std::string> ask_for_perf_maps(Variables& variables);

}  // namespace memwhy
