// What Python's rules share.
#pragma once

#include "analyze/leaks.h"
#include "analyze/reasons.h"

namespace memwhy {

// It follows "as": "it runs Python 3.9, and memwhy reads ...".
std::string unreadable_python(uint32_t version, bool is_free_threaded);

// One object that only native code refers to may be a library's container. Many were handed to
// native code one by one.
bool is_many_objects_of_native_code(const Leak& leak, Conditions& conditions);

}  // namespace memwhy
