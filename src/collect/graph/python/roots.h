// The modules and the running frames of every interpreter in a process.
#pragma once

#include "collect/graph/walk.h"

namespace memwhy::graph {

// The job's own come first. False if there are none, as while Python starts or ends.
bool walk_modules_and_frames(Python& python, Walk& walk, bool stays_in_job);

}  // namespace memwhy::graph
