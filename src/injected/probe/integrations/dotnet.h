// What the probe does for a .NET runtime, and for our start-up hook in it.
#pragma once

#include <cstddef>

namespace memwhy::probe {

// For a private anonymous mapping. True if it is, or lies in, one of the runtime's reservations.
// They are hundreds of GiB and nearly empty, so they are measured from smaps, and not sampled.
bool is_dotnet_heap(const void* address, size_t size, int protection, const void* caller);
void forget_dotnet_heap(const void* address, size_t size);

}  // namespace memwhy::probe
