// What Python's rules share.
#pragma once

#include "analyze/leaks.h"
#include "analyze/reasons.h"

namespace memwhy {

// One object that only native code refers to may be a library's container. Many were handed to
// native code one by one.
bool is_many_objects_of_native_code(const Leak& leak, Conditions& conditions);

}  // namespace memwhy
