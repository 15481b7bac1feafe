// The compiled part of fmt. Distributions ship no archive of it, and as headers alone it would be
// compiled again in every file, which triples the time of a build. So only this file is compiled
// that way, and with a flag that keeps its functions for the others.
#define FMT_HEADER_ONLY 1
#include <fmt/format.h>
