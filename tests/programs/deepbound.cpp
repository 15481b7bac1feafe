// Loaded with RTLD_DEEPBIND, its calls go straight to glibc.

#include <cstdlib>

extern "C" {
void* deep_malloc(size_t size) { return std::malloc(size); }
void* deep_realloc(void* block, size_t size) { return std::realloc(block, size); }
void deep_free(void* block) { std::free(block); }
}
